package pipes

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// ErrInputClosed is what a write to stdin returns once the command has ended. A feed that returns
// it, wrapped or not, has not failed.
var ErrInputClosed = errors.New("the command takes no more input")

func closeDescriptor(descriptor *int) {
	if *descriptor >= 0 {
		_ = unix.Close(*descriptor) // Closing a pipe has nothing to report.
		*descriptor = -1
	}
}

// An inlet is a command's stdin. It keeps the command's end open too, to see what is left unread.
type inlet struct {
	flow
	mu   sync.Mutex // Guards theirs and left, and orders each write with cutOff.
	left bool       // The command did not take all that was offered.
}

func newInlet() (*inlet, error) {
	read, write, err := newPipe()
	if err != nil {
		return nil, os.NewSyscallError("pipe", err)
	}
	return &inlet{flow: flow{ours: write, theirs: read, roomy: enlargePipe(write)}}, unix.SetNonblock(write, true)
}

func (in *inlet) Write(p []byte) (written int, err error) {
	for written < len(p) {
		switch n, err := in.writeSome(p[written:]); {
		case err == nil:
			in.moved.Add(int64(n))
			if written += n; written < len(p) {
				in.await(unix.POLLOUT)
			}
		case errors.Is(err, unix.EAGAIN):
			in.await(unix.POLLOUT)
		case !errors.Is(err, unix.EINTR):
			return written, err
		}
	}
	return written, nil
}

func (in *inlet) writeSome(p []byte) (int, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.theirs < 0 {
		in.left = true
		return 0, ErrInputClosed
	}
	return unix.Write(in.ours, p)
}

// refused reports whether err comes from a write that this inlet cut off, and not from that of
// another command further up the caller's chain.
func (in *inlet) refused(err error) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.left && errors.Is(err, ErrInputClosed)
}

// finish shows the command the end of its input.
func (in *inlet) finish() {
	closeDescriptor(&in.ours)
	in.waiting.Store(true)
}

// unread is the number of bytes in the pipe. Call it only from the goroutine that calls cutOff.
func (in *inlet) unread() int {
	n, _ := unix.IoctlGetInt(in.theirs, ioctlUnread)
	return n
}

// cutOff fails the current and all later writes, once the command has gone.
func (in *inlet) cutOff() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.left = in.left || in.unread() > 0
	closeDescriptor(&in.theirs)
}

// An outlet is a pipe that a command writes to.
type outlet struct {
	flow
	gone atomic.Bool // The command has, so an empty pipe is at its end.
}

func newOutlet() (*outlet, error) {
	read, write, err := newPipe()
	if err != nil {
		return nil, os.NewSyscallError("pipe", err)
	}
	return &outlet{flow: flow{ours: read, theirs: write}}, unix.SetNonblock(read, true)
}

func (out *outlet) Read(p []byte) (int, error) {
	for len(p) > 0 {
		gone := out.gone.Load()
		switch n, err := unix.Read(out.ours, p); {
		case n > 0:
			out.moved.Add(int64(n))
			return n, nil
		case err == nil, errors.Is(err, unix.EAGAIN) && gone:
			return 0, io.EOF
		case errors.Is(err, unix.EAGAIN):
			out.await(unix.POLLIN)
		case !errors.Is(err, unix.EINTR):
			return 0, os.NewSyscallError("read", err)
		}
	}
	return 0, nil
}

// until returns a reader that fails once ctx is done, so that the output of a command that was
// stopped never seems to have come to its end.
func (out *outlet) until(ctx context.Context) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		n, err := out.Read(p)
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		return n, err
	})
}
