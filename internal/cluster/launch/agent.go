package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sys/unix"

	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/httpauth"
	"sluice/internal/cluster/launch/files"
	"sluice/internal/cluster/launch/link"
	"sluice/internal/cluster/launch/peers"
	"sluice/internal/fault"
	"sluice/internal/protocol"
	"sluice/internal/storage/stores"
)

// A Setup is what the launching machine tells a host.
type Setup struct {
	// Name, Flags and SharesFiles are those of the Host.
	Name        string
	Flags       []string
	SharesFiles bool
	Token       string
	ID          peers.ID
	// Alone is set if the run has no other host.
	Alone bool
	// Env holds the launching machine's values of the variables that pass_env names.
	Env map[string]string
}

// An Agent gives the executor on a launched host its connections to the rest of the run.
type Agent struct {
	Setup
	Bus *bus.Conn
	// HTTP calls the other executors, which know this one by Address.
	HTTP    *httpauth.Client
	Address string

	link  *link.Link
	peers *peers.Endpoint
}

// A StartFunc starts a host's executor. It returns the handler for the other executors' requests, and a function that
// stops the executor and deletes its working files.
type StartFunc func(*Agent) (handler http.Handler, stop func() error, err error)

// RunAgent serves the launching machine on stdin and stdout, until that says to stop, goes away or falls silent, or
// until ctx ends.
func RunAgent(ctx context.Context, start StartFunc) error {
	// Catch SIGPIPE, so that writing to stderr after the connection has closed does not prevent the clean-up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	in, inErr := interruptible(syscall.Stdin)
	out, outErr := interruptible(syscall.Stdout)
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	go expireCopies() // It may be cut short.

	a := &Agent{link: link.Open(link.Host, in, out)}
	a.peers = peers.NewEndpoint(a.link)
	work, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	setups, joined, cleaned := make(chan Setup, 1), make(chan error, 1), make(chan error, 1)
	handlers := a.peers.Handlers()
	handlers[startOperation] = link.Handle(func(ctx context.Context, setup Setup, _ *link.Call) error {
		setups <- setup
		return receive(ctx, joined)
	})
	handlers[stopOperation] = func(ctx context.Context, _ *link.Call) error {
		cancel(nil)
		return receive(ctx, cleaned)
	}
	served := make(chan error, 1)
	go func() {
		served <- a.link.Serve(handlers)
		cancel(errLinkEnded)
	}()

	worked := make(chan error, 1)
	go func() {
		select {
		case a.Setup = <-setups:
			worked <- a.work(work, start, joined)
		case <-work.Done():
			worked <- nil
		}
	}()
	<-work.Done()
	cleaning, stop := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer stop()
	err := receive(cleaning, worked)
	cleaned <- err
	if ctx.Err() != nil {
		a.link.Close()
		return errors.Join(errors.New("the executor was stopped by a signal"), err)
	}
	if <-served != nil { // The launching machine closes the link once it has had its answers.
		return fault.New(fault.Unreachable, "the launching machine was silent for %s", link.SilenceLimit)
	}
	return err
}

// cleanUpTimeout ends a process whose files are on a disk that hangs.
const cleanUpTimeout = 10 * time.Minute

var errLinkEnded = errors.New("the link has ended")

func receive(ctx context.Context, result <-chan error) error {
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// interruptible returns a copy of a standard stream, on which Close interrupts a Read or Write.
func interruptible(descriptor int) (*os.File, error) {
	copied, err := unix.FcntlInt(uintptr(descriptor), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		err = unix.SetNonblock(copied, true)
	}
	if err != nil {
		return nil, fmt.Errorf("use the connection to the launching machine: %w", err)
	}
	return os.NewFile(uintptr(copied), "link"), nil
}

// work runs the executor until ctx ends. It sends the outcome of the start to joined.
func (a *Agent) work(ctx context.Context, start StartFunc, joined chan<- error) (err error) {
	dial := func() (net.Conn, error) {
		call, err := a.link.Start(context.WithoutCancel(ctx), busOperation, nil)
		if err != nil {
			return nil, err
		}
		return call, nil
	}
	if a.Bus, err = bus.ConnectPipe(dial, remoteBlobs{a.link}); err != nil {
		joined <- err
		return nil
	}
	defer a.Bus.Close()
	defer a.peers.Close()
	a.peers.Listen(a.ID, a.Token, !a.Alone)
	a.HTTP, a.Address = httpauth.NewTunnelClient(a.Token, a.peers.Dial), a.ID.URL()

	handler, stop, err := start(a)
	if err != nil {
		joined <- err
		return nil
	}
	a.peers.Serve(httpauth.Require(a.Token, handler))
	joined <- a.awaitJoined(ctx)
	<-ctx.Done()
	if errors.Is(context.Cause(ctx), errLinkEnded) {
		a.Bus.Close() // The executor's last messages then fail at once.
	}
	// A round trip brings in what the coordinator sent before the launching machine asked to stop, such as the notice
	// that a checkpoint can go.
	flushing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_, _ = a.nodes(flushing)
	return stop()
}

func (a *Agent) nodes(ctx context.Context) ([]protocol.Node, error) {
	var answer protocol.Answer
	err := a.Bus.Request(ctx, protocol.NodesSubject, nil, &answer)
	return answer.Nodes, err
}

// awaitJoined waits until the coordinator has had the executor's first heartbeat.
func (a *Agent) awaitJoined(ctx context.Context) error {
	const pollInterval = 5 * time.Millisecond
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		nodes, err := a.nodes(ctx)
		if err == nil && !slices.ContainsFunc(nodes, func(node protocol.Node) bool { return node.Name == a.Name && node.State != protocol.Lost }) {
			err = errors.New("the executor has not joined")
		}
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(pollInterval)), backoff.WithMaxElapsedTime(0))
	return err
}

// UseLaunchersFiles makes every location mean what it means on the launching machine, for the rest of the process,
// except for those in this host's scratch folder.
func (a *Agent) UseLaunchersFiles(scratch string) *files.Client {
	client := files.NewClient(a.link, scratch, a.SharesFiles)
	stores.Redirect(client.Route)
	return client
}

// PutLog stores an attempt's log in the launching machine's history.
func (a *Agent) PutLog(ctx context.Context, jobID, name string, text []byte) error {
	return a.link.Do(ctx, saveLogOperation, logRequest{Job: jobID, Name: name, Text: text}, nil)
}

// remoteBlobs is the launching machine's blob.Store.
type remoteBlobs struct{ link *link.Link }

func (b remoteBlobs) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	call, err := b.link.Start(ctx, openBlobOperation, name)
	if err != nil {
		return nil, err
	}
	return call, nil
}

// Put relies on the name being that of blob.Save.
func (b remoteBlobs) Put(ctx context.Context, _ string, content io.WriterTo) error {
	call, err := b.link.Start(ctx, saveBlobOperation, nil)
	if err != nil {
		return err
	}
	defer func() { _ = call.Close() }()
	if _, err := content.WriteTo(call); err != nil {
		return err
	}
	return errors.Join(call.End(), call.Wait())
}
