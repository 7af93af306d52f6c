package pipes

import (
	"errors"
	"io"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	pipeSize = 256 << 10 // A larger buffer gains nothing, and counts against a per-user quota.
	minSleep = 64 * time.Microsecond
	maxSleep = 1024 * time.Microsecond
	// pollTimeout is how often a blocked read or write checks whether the command has ended. It matters only if the
	// command passed its end of the pipe to an unrelated process.
	pollTimeout = time.Second
	// yieldEvery is half the time after which the Go runtime tries to preempt a goroutine.
	yieldEvery = 5 * time.Millisecond
)

// A pipe connects this process to a command. The parent's end is non-blocking.
//
// Most programs read and write 4 or 8 KiB at a time, and waking a thread for each of those costs several times more
// than the copying. So instead of polling, a pipe sleeps for about as long as the command takes to fill or empty half
// the buffer, and then moves that much in one call. It bypasses Go's netpoller, which would wake for every write.
type pipe struct {
	parentEnd, childEnd int
	// enlarged is set if the buffer holds pipeSize. With a smaller buffer, sleeping would stall the command.
	enlarged bool
	moved    atomic.Int64
	// waiting is set while the caller is waiting for the command.
	waiting atomic.Bool

	sleep       time.Duration
	movedAtWait int64
	yielded     time.Time
}

// await returns when the pipe may be ready. It ignores errors, since the caller's retry will meet any lasting one.
func (p *pipe) await(event int16) (timedOut bool) {
	p.waiting.Store(true)
	defer p.waiting.Store(false)
	p.yield()
	if sleep := p.nextSleep(); sleep > 0 {
		timeout := unix.NsecToTimeval(sleep.Nanoseconds())
		_, _ = unix.Select(0, nil, nil, nil, &timeout)
		return false
	}
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(p.parentEnd), Events: event}}, int(pollTimeout.Milliseconds()))
	return ready == 0
}

// yield keeps the runtime's sysmon thread asleep. Whenever sysmon finds a long-running goroutine in a system call, it
// wakes fifty times in quick succession, and each wake-up interrupts a command.
func (p *pipe) yield() {
	if now := time.Now(); now.Sub(p.yielded) > yieldEvery {
		p.yielded = now
		runtime.Gosched()
	}
}

// nextSleep adapts the sleep to the bytes moved since the last wait. It returns zero, meaning poll, if the command is
// idle or moves large blocks.
func (p *pipe) nextSleep() time.Duration {
	recent := p.moved.Load() - p.movedAtWait
	p.movedAtWait += recent
	switch {
	case recent == 0 || !p.enlarged:
		return 0
	case recent < pipeSize/4:
		p.sleep = min(max(2*p.sleep, minSleep), maxSleep)
	case recent > pipeSize*3/4:
		p.sleep = (p.sleep / 2).Truncate(minSleep)
	}
	return p.sleep
}

// ErrInputClosed is returned by a write to stdin after the command has ended. If feed returns it, wrapped or not, that
// does not count as an error.
var ErrInputClosed = errors.New("the command takes no more input")

// open creates the pipe. parentSide is the index of this process's end: 0 to read, or 1 to write.
func (p *pipe) open(parentSide int, enlarge bool) error {
	p.parentEnd, p.childEnd = -1, -1
	ends, err := openCloseOnExec(func() (ends [2]int, err error) {
		err = unix.Pipe(ends[:])
		return ends, os.NewSyscallError("pipe", err)
	})
	if err != nil {
		return err
	}
	p.parentEnd, p.childEnd = ends[parentSide], ends[1-parentSide]
	p.enlarged = enlarge && enlargePipe(p.parentEnd)
	return unix.SetNonblock(p.parentEnd, true)
}

// openCloseOnExec opens a pair of descriptors that no other child process can inherit.
func openCloseOnExec(open func() ([2]int, error)) ([2]int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	ends, err := open()
	if err == nil {
		unix.CloseOnExec(ends[0])
		unix.CloseOnExec(ends[1])
	}
	return ends, err
}

func closeDescriptor(descriptor *int) {
	if *descriptor >= 0 {
		_ = unix.Close(*descriptor) // Closing a pipe cannot lose data.
		*descriptor = -1
	}
}

// An inputPipe is a command's stdin. It keeps the read end open too, to find out whether input was left unread.
type inputPipe struct {
	pipe
	mu         sync.Mutex // Guards childEnd and leftUnread, and serializes writes with shutdown.
	leftUnread bool       // The command did not read all its input.
}

func (in *inputPipe) Write(p []byte) (written int, err error) {
	for written < len(p) {
		switch n, err := in.writeSome(p[written:]); {
		case err == nil:
			in.moved.Add(int64(n))
			written += n
			if written < len(p) {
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

func (in *inputPipe) writeSome(p []byte) (int, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.childEnd < 0 {
		in.leftUnread = true
		return 0, ErrInputClosed
	}
	return unix.Write(in.parentEnd, p)
}

// refused reports whether err is this pipe's ErrInputClosed, and not one from another command that feed runs.
func (in *inputPipe) refused(err error) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.leftUnread && errors.Is(err, ErrInputClosed)
}

// finish sends end of file to the command.
func (in *inputPipe) finish() {
	closeDescriptor(&in.parentEnd)
	in.waiting.Store(true)
}

// Consumed implements Stdin.
func (in *inputPipe) Consumed() (read, written int64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	written = in.moved.Load()
	if in.childEnd < 0 {
		return written, written
	}
	return max(0, written-int64(in.unread())), written
}

// unread returns the number of bytes in the pipe. Call it with mu held, or from the goroutine that calls shutdown.
func (in *inputPipe) unread() int {
	n, _ := unix.IoctlGetInt(in.childEnd, ioctlUnread)
	return n
}

// shutdown makes the current write and all later ones fail.
func (in *inputPipe) shutdown() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.leftUnread = in.leftUnread || in.unread() > 0
	closeDescriptor(&in.childEnd)
}

// An outputPipe is a pipe that a command writes to.
type outputPipe struct {
	pipe
	commandEnded atomic.Bool // Once set, an empty pipe means end of file.
	// onSilence, if set, is called by a Read that has waited for pollTimeout.
	onSilence func()
}

func (out *outputPipe) Read(p []byte) (int, error) {
	for len(p) > 0 {
		commandEnded := out.commandEnded.Load()
		switch n, err := unix.Read(out.parentEnd, p); {
		case n > 0:
			out.moved.Add(int64(n))
			return n, nil
		case err == nil, errors.Is(err, unix.EAGAIN) && commandEnded:
			return 0, io.EOF
		case errors.Is(err, unix.EAGAIN):
			if timedOut := out.await(unix.POLLIN); timedOut && out.onSilence != nil {
				out.onSilence()
			}
		case !errors.Is(err, unix.EINTR):
			return 0, os.NewSyscallError("read", err)
		}
	}
	return 0, nil
}
