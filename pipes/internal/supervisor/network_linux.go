package supervisor

import (
	"strconv"
	"syscall"
	"unsafe"
)

// systemSockets belong to the name service and the system log, and do not count as network use. Even bash uses them.
var systemSockets = []string{
	"/var/run/nscd", "/run/nscd", "/run/systemd/userdb", "/run/systemd/resolve", "/var/lib/sss/pipes", "/run/nslcd", "/var/run/nslcd",
	"/dev/log", "/run/systemd/journal",
}

// handleAddress records a use of the network by connect(2) or sendto(2). A connect counts only if it succeeds, which
// is not known yet, so the socket argument is its descriptor, to be checked later. For sendto the argument is
// negative.
func (o *observer) handleAddress(pid int, address, length uint64, socket int) {
	const dnsPort, maxPending = 53, 256
	var peer struct {
		family uint16
		rest   [108]byte
	}
	if o.Network || uint32(length) == 0 || o.read(pid, address, memoryOf(&peer)[:min(uint32(length), uint32(unsafe.Sizeof(peer)))]) == 0 {
		return
	}
	switch peer.family {
	case syscall.AF_INET, syscall.AF_INET6:
		if port := int(peer.rest[0])<<8 | int(peer.rest[1]); port == dnsPort || port == 0 {
			return
		}
	case syscall.AF_UNIX:
		path := split(append(peer.rest[:], 0), 0)[0]
		if path != "" && path[0] != '/' {
			path = o.pathOfDescriptor(pid, currentFolder) + "/" + path
		}
		if within(path, systemSockets...) || within(path, o.dir) || within(path, o.own...) {
			return
		}
	default:
		return
	}
	copied, err := copyDescriptor(pid, socket)
	if err == nil {
		o.pending = append(o.pending, copied)
	}
	o.Network = err != nil || len(o.pending) > maxPending
}

// checkPending sets Network if a pending socket has connected, and then closes them all.
func (o *observer) checkPending() {
	for _, socket := range o.pending {
		o.Network = o.Network || hasConnected(socket)
	}
	if o.Network {
		closeAll(o.pending)
		o.pending = nil
	}
}

// hasConnected reports whether a socket ever connected. That includes a TCP connection that has since been reset,
// which is recognized by its acknowledged SYN.
func hasConnected(socket int) bool {
	if _, err := syscall.Getpeername(socket); err == nil {
		return true
	}
	var info struct { // struct tcp_info, as far as tcpi_bytes_acked.
		_            [120]byte
		acknowledged uint64
	}
	size := uint32(unsafe.Sizeof(info))
	_, _, errno := syscall.Syscall6(syscall.SYS_GETSOCKOPT, uintptr(socket), syscall.IPPROTO_TCP, syscall.TCP_INFO,
		uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
	return errno == 0 && info.acknowledged > 0
}

// copyDescriptor duplicates a descriptor from one of the command's threads into the supervisor.
func copyDescriptor(thread, descriptor int) (int, error) {
	const sysPidfdOpen, sysPidfdGetfd, label = 434, 438, "Tgid:\t"
	process := thread
	for _, line := range split(readSmallFile("/proc/"+strconv.Itoa(thread)+"/status"), '\n') {
		if len(line) > len(label) && line[:len(label)] == label {
			process, _ = strconv.Atoi(line[len(label):])
		}
	}
	handle, _, errno := syscall.Syscall(sysPidfdOpen, uintptr(process), 0, 0)
	if errno != 0 {
		return -1, errno
	}
	defer func() { _ = syscall.Close(int(handle)) }()
	copied, _, errno := syscall.Syscall(sysPidfdGetfd, handle, uintptr(descriptor), 0)
	return int(copied), asError(errno)
}
