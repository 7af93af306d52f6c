package supervisor

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
)

// A command is the state of one Start request, whether or not it succeeded.
type command struct {
	pid int
	// observer is nil unless the command is observed.
	observer *observer

	mu      sync.Mutex
	running atomic.Bool // Whether any of its processes is left.
}

// start returns once the command has started, or failed to.
func (s *server) start(request Request) {
	c := &command{}
	s.latest = c
	if len(request.Writable) == 0 && !request.Observe && request.Overlay == "" {
		if s.launch(c, request) {
			s.reaping.Go(func() { s.reap(c) })
		}
		return
	}
	launched := make(chan struct{})
	s.reaping.Go(func() {
		// A thread cannot leave a sandbox, overlay or seccomp filter, so lock one that will end with this goroutine. It
		// must outlive the command, because the kernel sends the parent-death signal when the parent thread exits.
		runtime.LockOSThread()
		started := s.launch(c, request)
		close(launched)
		if started {
			s.reap(c)
		}
	})
	<-launched
}

// launch starts the command from the calling thread, and replies to the request.
func (s *server) launch(c *command, request Request) (started bool) {
	outcome := s.spawn(c, request)
	for _, file := range request.Files {
		_ = syscall.Close(file)
	}
	send(outcome)
	if outcome.Errno != 0 {
		c.observer.finish()
		return false
	}
	c.pid = int(outcome.Value)
	c.running.Store(true)
	if request.MemoryLimit > 0 {
		go s.enforceMemoryLimit(c, request.MemoryLimit)
	}
	return true
}

func (s *server) spawn(c *command, request Request) Event {
	if len(request.Files) < 3 {
		return Event{Kind: Started, Errno: syscall.EMFILE} // The kernel drops descriptors that exceed the limit.
	}
	attributes, err := s.tracker.prepare(request.Serial)
	if err != nil {
		return Event{Kind: Started, Errno: errno(err)}
	}
	if s.mode == Namespaced {
		if err := errors.Join(s.bindMounts.add(request), dropSetupCapabilities()); err != nil {
			return Event{Kind: Started, Errno: errno(err)}
		}
	}
	if request.Overlay != "" {
		if err := enterOverlay(request.Overlay); err != nil {
			return Event{Kind: OverlayFailed, Errno: errno(err)}
		}
	}
	if len(request.Writable) > 0 {
		if err := enterSandbox(AvailableLayers(s.mode), request); err != nil {
			return Event{Kind: SandboxFailed, Errno: errno(err)}
		}
	}
	forking.Lock()
	defer forking.Unlock()
	if request.Observe {
		c.observer = startObserver(request)
	}
	pid, err := syscall.ForkExec(request.Path, request.Argv, &syscall.ProcAttr{
		Dir: request.Dir, Env: request.Env, Files: descriptorTable(request.Files), Sys: attributes,
	})
	return Event{Kind: Started, Value: int64(pid), Errno: errno(err)}
}

// forking excludes garbage collection during ForkExec. The forking thread cannot be preempted until the observer has
// let the child's exec continue, so a stop-the-world pause then would deadlock. That is why the automatic collector is
// off, and collectGarbage is called explicitly.
var forking sync.Mutex

func collectGarbage() {
	if forking.TryLock() {
		runtime.GC()
		forking.Unlock()
	}
}

func descriptorTable(files []int) []uintptr {
	const closed = ^uintptr(0)
	table := []uintptr{uintptr(files[0]), uintptr(files[1]), uintptr(files[2])}
	if len(files) == 3 {
		return table
	}
	for len(table) < ReportDescriptor {
		table = append(table, closed)
	}
	return append(table, uintptr(files[3]))
}

// reap waits for the command and all its orphans.
func (s *server) reap(c *command) {
	var cpu int64
	for {
		var status syscall.WaitStatus
		var usage syscall.Rusage
		pid, err := syscall.Wait4(-1, &status, 0, &usage)
		if err != nil && err != syscall.EINTR {
			break
		}
		cpu += usage.Utime.Nano() + usage.Stime.Nano()
		if pid == c.pid {
			send(Event{Kind: Exited, Value: int64(status)})
		}
	}
	s.tracker.release(c.pid)
	c.mu.Lock()
	c.running.Store(false)
	c.mu.Unlock()
	if c.observer != nil {
		observation := c.observer.finish().encode()
		send(Event{Kind: Observed, Value: int64(len(observation))}, observation...)
	}
	send(Event{Kind: AllExited, Value: cpu})
	const commandsPerCollection = 8
	if s.reaped.Add(1)%commandsPerCollection == 0 {
		collectGarbage()
	}
}

// ifRunning calls act(pid) if the command is running. It holds the lock meanwhile, which delays the AllExited event,
// so a late signal cannot hit the next command.
func (c *command) ifRunning(act func(pid int)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running.Load() {
		act(c.pid)
	}
}
