package supervisor

import (
	"sync"
	"syscall"
	"unsafe"
)

// Both ends of the socket are the same binary, so fixed-size values are sent in their memory layout. A request is a
// header, with any descriptors attached, followed by its NUL-terminated strings.

// A RequestKind says what a Request asks for.
type RequestKind uint32

// The kinds of request.
const (
	Start     RequestKind = iota // The reply is Started and, unless that has an Errno, Exited and AllExited.
	Terminate                    // Send SIGTERM to the command's process group.
	Kill                         // Kill every process of the command.
)

// A Request is a message to a supervisor. Only Start uses the fields after Kind.
type Request struct {
	Kind RequestKind
	// Serial numbers the commands, so that each PID namespace can use a different range of process IDs.
	Serial    uint32
	Path, Dir string
	Argv, Env []string
	// Files are stdin, stdout, stderr and, optionally, the one for ReportDescriptor.
	Files []int
	// MemoryLimit is the most bytes that the command's processes may use. Zero means no limit.
	MemoryLimit int64
	// Writable, if not empty, sandboxes the command and lists the absolute paths of the folders that it may change.
	// Offline also blocks the network.
	Writable []string
	Offline  bool
	// Binds holds pairs of absolute paths, source and then target, to bind-mount in Namespaced mode.
	Binds []string
	// Hidden holds the resolved absolute paths of files to make unreadable, in Namespaced mode or in a sandbox.
	Hidden []string
	// Overlay, if set, is the absolute path of a folder to lay over the root. It needs Namespaced mode.
	Overlay string
	// Observe asks for an Observation, which leaves out what is in the Own folders.
	Observe bool
	Own     []string
}

// lists returns the request's string lists in the order in which they are sent, after Path, Dir and Overlay.
func (r *Request) lists() [6]*[]string {
	return [...]*[]string{&r.Writable, &r.Binds, &r.Hidden, &r.Own, &r.Argv, &r.Env}
}

// An EventKind is something that a supervisor reports.
type EventKind int64

// The kinds of event, in the order in which they come.
const (
	Ready         EventKind = iota // The supervisor is in the requested mode, unless Errno is set.
	Started                        // Value is the command's process ID, as the supervisor sees it.
	SandboxFailed                  // Replaces Started if the sandbox could not be set up. Errno says why.
	OverlayFailed                  // Likewise for the overlay.
	OverLimit                      // The command is being killed for using Value bytes. This may also follow Exited.
	Exited                         // Value is the command's wait status.
	Observed                       // An encoded Observation of Value bytes follows.
	AllExited                      // No process of the command is left. Value is their CPU time in nanoseconds.
)

// An Event is a message from a supervisor.
type Event struct {
	Kind  EventKind
	Value int64
	Errno syscall.Errno
}

// Bytes returns the event's own memory, to send or to receive into.
func (e *Event) Bytes() []byte { return memoryOf(e) }

type header struct {
	kind             RequestKind
	serial, size     uint32
	lengths          [6]uint32
	offline, observe bool
	memoryLimit      int64
}

// Encode returns the request's bytes and the control message that carries its files.
// No string may hold a NUL.
func (r Request) Encode() (message, control []byte) {
	head := header{kind: r.Kind, serial: r.Serial, offline: r.Offline, observe: r.Observe, memoryLimit: r.MemoryLimit}
	body := []byte(r.Path + "\x00" + r.Dir + "\x00" + r.Overlay + "\x00")
	for i, list := range r.lists() {
		head.lengths[i] = uint32(len(*list))
		for _, text := range *list {
			body = append(append(body, text...), 0)
		}
	}
	head.size = uint32(len(body))
	if len(r.Files) > 0 {
		control = syscall.UnixRights(r.Files...)
	}
	return append(memoryOf(&head), body...), control
}

// receive waits for a request. It reports false once the parent has closed the socket.
func receive() (Request, bool) {
	var head header
	files, ok := receiveFull(memoryOf(&head))
	if !ok {
		return Request{}, false
	}
	body := make([]byte, head.size)
	if _, ok := receiveFull(body); !ok {
		return Request{}, false
	}
	texts := split(body, 0)
	request := Request{
		Kind: head.kind, Serial: head.serial, Files: files, MemoryLimit: head.memoryLimit, Offline: head.offline, Observe: head.observe,
		Path: texts[0], Dir: texts[1], Overlay: texts[2],
	}
	texts = texts[3:]
	for i, list := range request.lists() {
		length := head.lengths[i]
		*list, texts = texts[:length:length], texts[length:]
	}
	return request, true
}

func receiveFull(buffer []byte) (files []int, ok bool) {
	control := make([]byte, syscall.CmsgSpace(4*4))
	for len(buffer) > 0 {
		n, controlSize, _, _, err := syscall.Recvmsg(socket, buffer, control, 0)
		if err == syscall.EINTR {
			continue
		}
		if err != nil || n == 0 {
			return nil, false
		}
		buffer = buffer[n:]
		if messages, _ := syscall.ParseSocketControlMessage(control[:controlSize]); len(messages) > 0 {
			files, _ = syscall.ParseUnixRights(&messages[0])
		}
	}
	for _, file := range files {
		syscall.CloseOnExec(file)
	}
	return files, true
}

// send ignores errors, because receive will notice that the parent has died.
func send(event Event, following ...byte) {
	sending.Lock()
	defer sending.Unlock()
	for message := append(event.Bytes(), following...); len(message) > 0; {
		n, err := syscall.Write(socket, message)
		if err != nil && err != syscall.EINTR {
			return
		}
		message = message[max(n, 0):]
	}
}

var sending sync.Mutex

func memoryOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}

// split returns the pieces of text that end in terminator, and drops any remainder.
func split(text []byte, terminator byte) []string {
	var pieces []string
	start := 0
	for i, b := range text {
		if b == terminator {
			pieces = append(pieces, string(text[start:i]))
			start = i + 1
		}
	}
	return pieces
}
