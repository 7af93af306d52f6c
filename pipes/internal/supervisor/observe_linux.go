package supervisor

import (
	"strconv"
	"syscall"
	"unsafe"
)

// A seccomp filter with a listener holds a command at each system call that names a file or an
// address. The observer reads the name from the command's memory, notes it, and lets the call go on
// unchanged. That needs no privilege, and reads and writes are not slowed.

// From linux/seccomp.h.
const (
	receiveCall  = 0xc0502100
	answerCall   = 0xc0182101
	setFlags     = 0x40082104
	continueCall = 1
	// wakeOnSameCPU makes the round trip several times quicker, from Linux 6.6 on.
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

// mostPaths bounds the memory that one command's observation takes.
const mostPaths = 200_000

// An observer follows one command, on a goroutine of its own.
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
	// pending are copies of the sockets that were asked to connect, and have not been seen to.
	pending []int
	buffer  [4096]byte
}

// startObserver is called from the thread that will start the command. It returns nil if the host
// cannot observe, as where Sluice itself runs under a listener.
func startObserver(request Request) *observer {
	o := &observer{dir: request.Dir, own: request.Own, done: make(chan struct{}), indexOf: map[string]int{}}
	if syscall.Pipe2(o.stop[:], syscall.O_CLOEXEC) != nil {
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

// finish is called once the command's processes have all gone.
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
		if len(o.pending) > 0 { // The server must not wait long for a socket to close.
			timeout = &syscall.Timespec{Nsec: 20e6}
		}
		_, _, _ = syscall.Syscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&waits)), uintptr(len(waits)), uintptr(unsafe.Pointer(timeout)), 0, 0, 0)
		if waits[1].result != 0 {
			return
		}
		o.checkPending()
		var held notification
		if waits[0].result&readable != 0 && o.control(receiveCall, unsafe.Pointer(&held)) {
			o.examine(&held)
			o.control(answerCall, unsafe.Pointer(&response{id: held.id, flags: continueCall}))
		}
		if served%callsPerCollection == 0 {
			collectGarbage()
		}
	}
}

// control fails if the caller has been killed or interrupted meanwhile.
func (o *observer) control(request uintptr, argument unsafe.Pointer) bool {
	for {
		if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, uintptr(o.listener), request, uintptr(argument)); errno != syscall.EINTR {
			return errno == 0
		}
	}
}

func (o *observer) examine(held *notification) {
	if held.arch != nativeArchitecture() {
		o.Complete = false
		return
	}
	pid, arguments := int(held.pid), held.arguments[:]
	for _, c := range &calls {
		switch {
		case c.number() != held.number:
			continue
		case c.kind == listsFolder:
			o.note(o.pathOfDescriptor(pid, arguments[0]), Listed)
		case c.kind == connects:
			o.examineAddress(pid, arguments[1], arguments[2], int(int32(arguments[0])))
		case c.kind == sendsTo:
			o.examineAddress(pid, arguments[4], arguments[5], -1)
		case c.kind == setsHandler:
			o.restartAfterChildSignal(pid, arguments[1])
		default:
			o.examinePath(pid, c, arguments)
		}
		return
	}
}

// currentFolder is AT_FDCWD.
const currentFolder = 1<<32 - 100

func (o *observer) examinePath(pid int, c call, arguments []uint64) {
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
	o.note(path, use)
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

// transfer is process_vm_readv or process_vm_writev.
func (o *observer) transfer(number uint32, pid int, address uint64, local []byte) int {
	here, there := syscall.Iovec{Base: &local[0], Len: uint64(len(local))}, [2]uint64{address, uint64(len(local))}
	n, _, errno := syscall.Syscall6(uintptr(number), uintptr(pid), uintptr(unsafe.Pointer(&here)), 1, uintptr(unsafe.Pointer(&there)), 1, 0)
	if errno == 0 {
		return int(n)
	}
	// A bad address fails the call too, and a process that has gone makes none. One may also hide its memory.
	o.Complete = o.Complete && (errno == syscall.EFAULT || errno == syscall.ESRCH)
	return 0
}

func (o *observer) read(pid int, address uint64, into []byte) int {
	return o.transfer(byArchitecture(310, 270), pid, address, into)
}

// readText reads a string that ends in NUL, in pieces that cross no page, since the next may be unmapped.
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

// restartAfterChildSignal adds SA_RESTART to a handler of SIGCHLD. A signal can interrupt a call that
// waits for the observer, which it never does to a plain stat. dash does not expect that, and its
// `[ -f x ]` would be false whenever a background job ended at that moment.
func (o *observer) restartAfterChildSignal(pid int, address uint64) {
	const restart, ignoreSignal = 0x10000000, 1
	var action struct{ handler, flags uint64 }
	if address != 0 && o.read(pid, address, memoryOf(&action)) > 0 && action.handler > ignoreSignal && action.flags&restart == 0 {
		action.flags |= restart
		o.transfer(byArchitecture(311, 271), pid, address, memoryOf(&action))
	}
}

// note records the use of an absolute path, unless it is the kernel's or the command's own.
func (o *observer) note(path string, use Use) {
	switch {
	case path == "" || path[0] != '/' || hasElement(path, PythonCache):
	case within(path, "/proc", "/sys") || within(path, "/dev") && !within(path, sharedMemory):
	case within(path, o.dir) || within(path, o.own...):
		if within(path, o.dir) {
			o.record(path, use)
		}
		// The command may have made a link that leads elsewhere.
		if real := realPath(path); !within(real, o.dir) && !within(real, o.own...) {
			o.note(real, use)
		}
	default:
		o.record(path, use)
	}
}

func (o *observer) record(path string, use Use) {
	index, known := o.indexOf[path]
	if !known && len(o.Accesses) == mostPaths {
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
	// What was there counts if it has been read, and a folder that exists is not made again.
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

// dropLentCapabilities does for a further thread what enterNamespace did for the first.
func dropLentCapabilities() error { return limitCapabilities(everyCapability) }
