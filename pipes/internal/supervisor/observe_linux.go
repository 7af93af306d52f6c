package supervisor

import (
	"strconv"
	"syscall"
	"unsafe"
)

// The observer uses seccomp user notification (seccomp_unotify(2)). A filter suspends the command at each system call
// that names a file or an address. The observer reads the name from the command's memory, records it with the file's
// current state, and lets the call continue. That needs no privilege, and does not slow reads and writes.
//
// Invariant: a path's state is recorded before the command's first call on it runs, so any later change shows up as a
// difference. Whenever a call may have been missed, Complete is cleared. For `cat /etc/rates`, the observation has
// /usr/bin/cat as Executed, its libraries and /etc/rates as Read, and each PATH entry where cat was not found as
// LookedUp with a zero State, so that installing another cat there also counts as a change.

// From linux/seccomp.h.
const (
	receiveNotification = 0xc0502100
	sendResponse        = 0xc0182101
	setFlags            = 0x40082104
	continueCall        = 1
	// wakeOnSameCPU makes the round trip several times faster on Linux 6.6 and later.
	wakeOnSameCPU = 1
)

type notification struct {
	id           uint64
	pid, _       uint32
	number, arch uint32
	_            uint64
	arguments    [6]uint64
}

type response struct {
	id    uint64
	_     int64
	_     int32
	flags uint32
}

// maxPaths limits the memory used by one command's observation.
const maxPaths = 200_000

// An observer serves the seccomp notifications of one command, on its own goroutine.
type observer struct {
	listener int
	// dir is the working folder, and own the folders that hold only the command's own files.
	dir string
	own []string
	// Closing stop[1] ends the goroutine, which closes done.
	stop [2]int
	done chan struct{}

	Observation
	indexOf map[string]int
	// pending holds duplicates of sockets that called connect, and are not yet known to have connected.
	pending []int
	buffer  [4096]byte
}

// startObserver must be called on the thread that will start the command. It returns nil if the host cannot observe,
// for example because Sluice itself runs under a seccomp listener.
func startObserver(request Request) *observer {
	o := &observer{dir: request.Dir, own: request.Own, done: make(chan struct{}), indexOf: map[string]int{}}
	if !o.canReadMemory() || syscall.Pipe2(o.stop[:], syscall.O_CLOEXEC) != nil {
		return nil
	}
	var err error
	if o.listener, err = installListener(); err != nil {
		closeAll(o.stop[:])
		return nil
	}
	_, _, _ = syscall.RawSyscall(syscall.SYS_IOCTL, uintptr(o.listener), setFlags, wakeOnSameCPU)
	o.Complete = true
	go o.serve()
	return o
}

// canReadMemory reports false where a container's seccomp profile forbids process_vm_readv, as containerd 1.6's does. An
// observer would learn nothing there, and could not keep a signal from failing the calls that it suspends.
func (o *observer) canReadMemory() bool {
	return o.read(syscall.Getpid(), uint64(uintptr(unsafe.Pointer(&o.buffer[0]))), o.buffer[1:2]) == 1
}

// finish returns the observation. Call it after all the command's processes have exited.
func (o *observer) finish() Observation {
	if o == nil {
		return Observation{}
	}
	closeAll(o.stop[1:])
	<-o.done
	o.checkPending()
	closeAll(append(o.pending, o.listener, o.stop[0]))
	return o.Observation
}

func closeAll(descriptors []int) {
	for _, descriptor := range descriptors {
		_ = syscall.Close(descriptor)
	}
}

func (o *observer) serve() {
	defer close(o.done)
	const readable, callsPerCollection = 1, 10_000
	for served := 1; ; served++ {
		waits := [2]struct {
			descriptor     int32
			events, result int16
		}{{descriptor: int32(o.listener), events: readable}, {descriptor: int32(o.stop[0]), events: readable}}
		var timeout *syscall.Timespec
		if len(o.pending) > 0 { // A duplicated socket keeps its connection open, so check it again soon.
			timeout = &syscall.Timespec{Nsec: 20e6}
		}
		_, _, _ = syscall.Syscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&waits)), uintptr(len(waits)), uintptr(unsafe.Pointer(timeout)), 0, 0, 0)
		if waits[1].result != 0 {
			return
		}
		o.checkPending()
		var event notification
		if waits[0].result&readable != 0 && o.ioctl(receiveNotification, unsafe.Pointer(&event)) {
			o.handle(&event)
			o.ioctl(sendResponse, unsafe.Pointer(&response{id: event.id, flags: continueCall}))
		}
		if served%callsPerCollection == 0 {
			collectGarbage()
		}
	}
}

// ioctl reports false if the suspended process has been killed or interrupted in the meantime.
func (o *observer) ioctl(request uintptr, argument unsafe.Pointer) bool {
	for {
		if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, uintptr(o.listener), request, uintptr(argument)); errno != syscall.EINTR {
			return errno == 0
		}
	}
}

func (o *observer) handle(event *notification) {
	if event.arch != nativeArchitecture() {
		o.Complete = false
		return
	}
	pid, arguments := int(event.pid), event.arguments[:]
	for _, c := range &calls {
		switch {
		case c.number() != event.number:
			continue
		case c.kind == listsFolder:
			o.observePath(o.pathOfDescriptor(pid, arguments[0]), Listed)
		case c.kind == connects:
			o.handleAddress(pid, arguments[1], arguments[2], int(int32(arguments[0])))
		case c.kind == sendsTo:
			o.handleAddress(pid, arguments[4], arguments[5], -1)
		case c.kind == setsHandler:
			o.restartAfterChildSignal(pid, arguments[1])
		default:
			o.handlePath(pid, c, arguments)
		}
		return
	}
}

// currentFolder is AT_FDCWD.
const currentFolder = 1<<32 - 100

func (o *observer) handlePath(pid int, c call, arguments []uint64) {
	folder, use := uint64(currentFolder), c.use
	if c.at {
		folder, arguments = arguments[0], arguments[1:]
	}
	switch c.kind {
	case opens:
		use = useOfFlags(arguments[1])
	case opensHow:
		var flags uint64
		o.read(pid, arguments[1], memoryOf(&flags))
		use = useOfFlags(flags)
	}
	path := o.readText(pid, arguments[0])
	if path != "" && path[0] != '/' {
		path = o.pathOfDescriptor(pid, folder) + "/" + path
	}
	o.observePath(path, use)
}

func useOfFlags(flags uint64) (use Use) {
	switch {
	case flags&openPath != 0, flags&syscall.O_DIRECTORY != 0:
		return LookedUp
	case flags&syscall.O_ACCMODE == syscall.O_RDONLY:
		return Read
	case flags&syscall.O_TRUNC != 0, flags&syscall.O_EXCL != 0:
		return Written | Replaced
	case flags&syscall.O_ACCMODE == syscall.O_WRONLY:
		return Written
	}
	return Read | Written
}

func (o *observer) pathOfDescriptor(pid int, descriptor uint64) string {
	link := "/proc/" + strconv.Itoa(pid) + "/cwd"
	if uint32(descriptor) != currentFolder {
		link = "/proc/" + strconv.Itoa(pid) + "/fd/" + strconv.Itoa(int(int32(descriptor)))
	}
	n, err := syscall.Readlink(link, o.buffer[:])
	o.Complete = o.Complete && err != syscall.EACCES
	if err != nil {
		return "none:" // The call will fail too.
	}
	return string(o.buffer[:n])
}

// transfer calls process_vm_readv or process_vm_writev, and returns the number of bytes copied.
func (o *observer) transfer(number uint32, pid int, address uint64, local []byte) int {
	here, there := syscall.Iovec{Base: &local[0], Len: uint64(len(local))}, [2]uint64{address, uint64(len(local))}
	n, _, errno := syscall.Syscall6(uintptr(number), uintptr(pid), uintptr(unsafe.Pointer(&here)), 1, uintptr(unsafe.Pointer(&there)), 1, 0)
	if errno == 0 {
		return int(n)
	}
	// With a bad address or a dead process, the observed call fails too. Any other error hides a real access.
	o.Complete = o.Complete && (errno == syscall.EFAULT || errno == syscall.ESRCH)
	return 0
}

func (o *observer) read(pid int, address uint64, into []byte) int {
	return o.transfer(byArchitecture(310, 270), pid, address, into)
}

// readText reads a NUL-terminated string, in pieces that never cross into the next page, which may be unmapped.
func (o *observer) readText(pid int, address uint64) string {
	const piece = 256
	for length := 0; length+piece <= len(o.buffer); {
		at := address + uint64(length)
		n := o.read(pid, at, o.buffer[length:length+piece-int(at%piece)])
		if n == 0 {
			return ""
		}
		for end := length + n; length < end; length++ {
			if o.buffer[length] == 0 {
				return string(o.buffer[:length])
			}
		}
	}
	o.Complete = false
	return ""
}

// restartAfterChildSignal adds SA_RESTART to a SIGCHLD handler. While a stat call waits for the observer, a signal can
// interrupt it, which does not happen to an unobserved stat. dash does not retry the call, so `[ -f x ]` would be false
// if a background job ended at that moment.
func (o *observer) restartAfterChildSignal(pid int, address uint64) {
	const restart, ignoreSignal = 0x10000000, 1
	var action struct{ handler, flags uint64 }
	if address != 0 && o.read(pid, address, memoryOf(&action)) > 0 && action.handler > ignoreSignal && action.flags&restart == 0 {
		action.flags |= restart
		o.transfer(byArchitecture(311, 271), pid, address, memoryOf(&action))
	}
}

// observePath records a use of an absolute path, except in kernel file systems and the command's own folders.
func (o *observer) observePath(path string, use Use) {
	switch {
	case path == "" || path[0] != '/' || hasElement(path, PythonCache):
	case within(path, "/proc", "/sys") || within(path, "/dev") && !within(path, sharedMemory):
	case within(path, o.dir) || within(path, o.own...):
		if within(path, o.dir) {
			o.record(path, use)
		}
		// The command may have created a symbolic link to somewhere else.
		if real := realPath(path); !within(real, o.dir) && !within(real, o.own...) {
			o.observePath(real, use)
		}
	default:
		o.record(path, use)
	}
}

func (o *observer) record(path string, use Use) {
	index, known := o.indexOf[path]
	if !known && len(o.Accesses) == maxPaths {
		o.Complete = false
		return
	}
	if !known {
		index, o.indexOf[path] = len(o.Accesses), len(o.Accesses)
		o.Accesses = append(o.Accesses, Access{Path: path, State: StateOf(path, use)})
	}
	access := &o.Accesses[index]
	if added := use &^ access.Use & (Listed | LinkRead); known && added != 0 {
		state := StateOf(path, added)
		access.Names, access.Target = access.Names|state.Names, access.Target|state.Target
	}
	// It is not a replacement if the old contents were already read, or if mkdir finds that the folder exists.
	if access.Use&^LookedUp != 0 && access.Use != Written || use == Replaced && access.Mode != 0 {
		use &^= Replaced
	}
	if access.Use == LookedUp && use&(Written|Replaced) != 0 {
		use |= Probed
	}
	access.Use |= use | LookedUp
}

// realPath resolves the links in as much of a path as exists.
func realPath(path string) string {
	for end := len(path); end > 0; end-- {
		if end < len(path) && path[end] != '/' {
			continue
		}
		if file, err := syscall.Open(path[:end], openPath|syscall.O_CLOEXEC, 0); err == nil {
			real := readLink("/proc/self/fd/" + strconv.Itoa(file))
			_ = syscall.Close(file)
			return real + path[end:]
		}
	}
	return path
}

// within reports whether a path is one of the folders, or below one.
func within(path string, folders ...string) bool {
	for _, folder := range folders {
		if len(path) >= len(folder) && path[:len(folder)] == folder && (len(path) == len(folder) || path[len(folder)] == '/') {
			return true
		}
	}
	return false
}

func hasElement(path, name string) bool {
	for i := range len(path) {
		if path[i] == '/' && within(path[i+1:], name) {
			return true
		}
	}
	return false
}

func timesOf(stat *syscall.Stat_t) (modified, changed int64) {
	return stat.Mtim.Nano(), stat.Ctim.Nano()
}

// dropSetupCapabilities does for the calling thread what enterNamespace did for the main thread.
func dropSetupCapabilities() error { return limitCapabilities(everyCapability) }
