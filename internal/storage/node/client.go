package node

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"net/url"
	"slices"
	"time"

	"sluice/internal/storage"
	"sluice/internal/storage/remote"

	"sluice/internal/fault"
)

func do(ctx context.Context, operation string, request shareRequest) error {
	_, err := call(ctx, operation, request)
	return err
}

func callForInfo(ctx context.Context, operation string, request shareRequest) (storage.Info, error) {
	reply, err := call(ctx, operation, request)
	if err != nil {
		return storage.Info{}, err
	}
	if len(reply.Infos) != 1 {
		return storage.Info{}, fmt.Errorf("%s %s: the node's reply is malformed", operation, request.file.Location)
	}
	return reply.Infos[0], nil
}

// call retries a request that is idempotent or was never sent, for long enough to outlast a quick restart
// of the node.
func call(ctx context.Context, operation string, request shareRequest) (shareReply, error) {
	idempotent := slices.Contains([]string{"stat", "list", "resolve", "fingerprint", "hash", "beingwritten", "sync", "touch", "removeall"}, operation)
	retryable := func(err error) bool { return remote.IsTransient(err) && (idempotent || remote.NeverConnected(err)) }
	return remote.Retry(ctx, retryable, func() (shareReply, error) { return callOnce(ctx, operation, request, nil) })
}

func callOnce(ctx context.Context, operation string, request shareRequest, content io.Reader) (shareReply, error) {
	body, err := send(ctx, operation, request, content)
	if err != nil {
		return shareReply{}, err
	}
	defer func() { _ = body.Close() }()
	reply, err := decodeReply(body)
	if err != nil {
		return shareReply{}, unreachable(ctx, request.file.Location, err)
	}
	qualifyIDs(reply.Infos)
	return reply, nil
}

func decodeReply(body io.Reader) (reply shareReply, err error) {
	err = gob.NewDecoder(body).Decode(&reply)
	_, _ = io.Copy(io.Discard, body) // Draining lets the connection be reused.
	return reply, err
}

// send makes one request, and returns the body of a successful response.
func send(ctx context.Context, operation string, request shareRequest, content io.Reader) (io.ReadCloser, error) {
	location := request.file.Location
	directory, err := directoryFor(ctx, location)
	if err != nil {
		return nil, err
	}
	node, err := directory.find(ctx, location, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	address := node.Address + operationsPath + operation + "?" + request.encode()
	watched, stop := directory.whileUp(ctx, location)
	post, err := http.NewRequestWithContext(watched, http.MethodPost, address, content)
	if err != nil {
		stop()
		return nil, err
	}
	response, err := directory.HTTP.RoundTrip(post) //nolint:bodyclose // Closing the returned stoppingBody closes the response's body.
	if err != nil {
		defer stop()
		return nil, unreachable(watched, location, err)
	}
	body := stoppingBody{response.Body, stop}
	if response.StatusCode == http.StatusOK {
		return body, nil
	}
	defer func() { _ = body.Close() }()
	return nil, responseError(watched, operation, location, response)
}

func responseError(ctx context.Context, operation, location string, response *http.Response) error {
	if response.StatusCode != http.StatusConflict {
		return fmt.Errorf("%s %s: node %s answered %s", operation, location, storage.Host(location), response.Status)
	}
	reply, err := decodeReply(response.Body)
	if err != nil {
		return unreachable(ctx, location, err)
	}
	err = storage.WithMessage(errorKinds[reply.Kind], reply.Failure)
	if errors.Is(err, storage.ErrChanged) {
		return err
	}
	return &fs.PathError{Op: operation, Path: location, Err: err}
}

// unreachable describes a request that got no complete response. It also refreshes the directory, in case the
// node has a new address.
func unreachable(ctx context.Context, location string, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	directory, _ := directoryFor(ctx, location) // This lookup succeeded when the request was sent.
	if down := directory.knownDown(ctx, location, 0); down != nil {
		return down
	}
	if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err
	}
	failure := fault.New(fault.Failed, "node %s is down or cut off, so %s is out of reach: %w", storage.Host(location), location, err)
	failure.Next = "check that its executor runs, and that the address it advertises can be reached from every machine"
	return remote.TransientError{Err: failure}
}

func (d *Directory) knownDown(ctx context.Context, location string, maxAge time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, watchInterval)
	defer cancel()
	_, err := d.find(ctx, location, maxAge)
	if _, down := errors.AsType[downError](err); down {
		return err
	}
	return nil
}

const watchInterval = 2 * time.Second

// whileUp returns a context that is canceled when the coordinator declares the node lost. A timeout would not
// do: a paused node keeps its connections open, and looks the same as one with a slow disk.
func (d *Directory) whileUp(ctx context.Context, location string) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	first := time.AfterFunc(watchInterval, func() {
		for ctx.Err() == nil {
			if down := d.knownDown(ctx, location, watchInterval); down != nil {
				cancel(down)
			}
			select {
			case <-ctx.Done():
			case <-time.After(watchInterval):
			}
		}
	})
	return ctx, func() {
		first.Stop()
		cancel(nil)
	}
}

type stoppingBody struct {
	io.ReadCloser
	stop func()
}

func (b stoppingBody) Close() error {
	defer b.stop()
	return b.ReadCloser.Close()
}
