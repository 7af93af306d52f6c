package storage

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

	"sluice/internal/fault"
)

func tell(ctx context.Context, operation string, request shareRequest) error {
	_, err := ask(ctx, operation, request)
	return err
}

func askForOne(ctx context.Context, operation string, request shareRequest) (Info, error) {
	infos, err := ask(ctx, operation, request)
	if err != nil {
		return Info{}, err
	}
	if len(infos) != 1 {
		return Info{}, fmt.Errorf("%s %s: the node's reply is malformed", operation, request.file.Location)
	}
	return infos[0], nil
}

func ask(ctx context.Context, operation string, request shareRequest) ([]Info, error) {
	reply, err := askForReply(ctx, operation, request)
	return reply.Infos, err
}

// askForReply waits out a restart of the node, and repeats a request that changes nothing or was not sent.
func askForReply(ctx context.Context, operation string, request shareRequest) (shareReply, error) {
	repeatable := slices.Contains([]string{"stat", "list", "resolve", "fingerprint", "hash", "beingwritten", "sync", "touch", "removeall"}, operation)
	for try := 1; ; try++ {
		reply, err := askOnce(ctx, operation, request, nil)
		_, broken := errors.AsType[brokenError](err)
		if !broken || try > maxBreaks || !repeatable && !neverConnected(err) {
			return reply, err
		}
		if err := backOff(ctx, try); err != nil {
			return shareReply{}, err
		}
	}
}

func askOnce(ctx context.Context, operation string, request shareRequest, content io.Reader) (shareReply, error) {
	body, err := call(ctx, operation, request, content)
	if err != nil {
		return shareReply{}, err
	}
	defer func() { _ = body.Close() }()
	reply, err := decodeReply(body)
	if err != nil {
		return shareReply{}, unreachable(ctx, request.file.Location, err)
	}
	distinguish(reply.Infos)
	return reply, nil
}

func decodeReply(body io.Reader) (reply shareReply, err error) {
	err = gob.NewDecoder(body).Decode(&reply)
	_, _ = io.Copy(io.Discard, body) // So that the connection is kept.
	return reply, err
}

// call makes one request, and gives the body of a reply that is no failure.
func call(ctx context.Context, operation string, request shareRequest, content io.Reader) (io.ReadCloser, error) {
	location := request.file.Location
	nodes, err := nodesFor(ctx, location)
	if err != nil {
		return nil, err
	}
	node, err := nodes.find(ctx, location, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	address := url.URL{Scheme: nodes.HTTP.Scheme(), Host: node.Address, Path: operationsPath + operation, RawQuery: request.encode()}
	watched, stop := nodes.whileUp(ctx, location)
	post, err := http.NewRequestWithContext(watched, http.MethodPost, address.String(), content)
	if err != nil {
		stop()
		return nil, err
	}
	response, err := nodes.HTTP.RoundTrip(post) //nolint:bodyclose // stoppingBody closes it.
	if err != nil {
		defer stop()
		return nil, unreachable(watched, location, err)
	}
	body := stoppingBody{response.Body, stop}
	if response.StatusCode == http.StatusOK {
		return body, nil
	}
	defer func() { _ = body.Close() }()
	return nil, refusal(watched, operation, location, response)
}

func refusal(ctx context.Context, operation, location string, response *http.Response) error {
	if response.StatusCode != http.StatusConflict {
		return fmt.Errorf("%s %s: node %s answered %s", operation, location, hostOf(location), response.Status)
	}
	reply, err := decodeReply(response.Body)
	if err != nil {
		return unreachable(ctx, location, err)
	}
	if err = (kindedError{reply.Failure, errorKinds[reply.Kind]}); errors.Is(err, ErrChanged) {
		return err
	}
	return &fs.PathError{Op: operation, Path: location, Err: err}
}

// unreachable explains a request that got no whole reply, and learns whether the node has moved.
func unreachable(ctx context.Context, location string, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	nodes, _ := nodesFor(ctx, location) // The request was made.
	if down := nodes.knownDown(ctx, location, 0); down != nil {
		return down
	}
	if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err
	}
	failure := fault.New(fault.Failed, "node %s is down or cut off, so %s is out of reach: %w", hostOf(location), location, err)
	failure.Next = "check that its executor runs, and that the address it advertises can be reached from every machine"
	return brokenError{failure}
}

func (n *Nodes) knownDown(ctx context.Context, location string, maxAge time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, watchInterval)
	defer cancel()
	_, err := n.find(ctx, location, maxAge)
	if _, down := errors.AsType[downError](err); down {
		return err
	}
	return nil
}

const watchInterval = 2 * time.Second

// whileUp gives a context that ends once the coordinator has given the node up. A node that is
// paused keeps its connections, and one with a slow disk must not be taken for that.
func (n *Nodes) whileUp(ctx context.Context, location string) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	first := time.AfterFunc(watchInterval, func() {
		for ctx.Err() == nil {
			if down := n.knownDown(ctx, location, watchInterval); down != nil {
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
