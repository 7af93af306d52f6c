package supervisor

import "syscall"

// From linux/prctl.h, linux/capability.h and fcntl.h.
const (
	prSetNoNewPrivileges = 38
	openPath             = 0x200000
	// fileCapabilities are CHOWN, DAC_OVERRIDE, FOWNER and FSETID. With them root still reads
	// every file and unpacks every archive, and neither a read-only mount nor Landlock yields to them.
	fileCapabilities = 1<<0 | 1<<1 | 1<<3 | 1<<4
)

// harmlessDevices are those that a sandboxed command may use.
var harmlessDevices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

// AvailableLayers returns what a supervisor in the given mode can make a sandbox of.
func AvailableLayers(mode string) Layers {
	return Layers{Namespaces: mode == Namespaced && hasMountAttributes(), Landlock: landlockVersion() >= landlockTruncation}
}

// enterSandbox confines the calling thread for good, and with it the command that it will start.
func enterSandbox(layers Layers, request Request) error {
	if layers == (Layers{}) {
		return syscall.ENOSYS
	}
	// The thread shares the supervisor's memory, so the command must not be able to trace it.
	if err := prctl(syscall.PR_SET_DUMPABLE, 0); err != nil {
		return err
	}
	if err := prctl(prSetNoNewPrivileges, 1); err != nil {
		return err
	}
	writable, hidden := request.Writable, request.Hidden
	if layers.Namespaces {
		var err error
		hidden = nil // Mounts cover them.
		if writable, err = enterReadOnlyView(request); err != nil {
			return err
		}
	} else if request.Offline {
		if err := refuseSockets(); err != nil {
			return err
		}
	}
	if layers.Landlock {
		if err := enterLandlock(writable, hidden, request.Offline); err != nil {
			return err
		}
	}
	return limitCapabilities(fileCapabilities)
}

func prctl(option, value uintptr) error {
	_, _, errno := syscall.RawSyscall6(syscall.SYS_PRCTL, option, value, 0, 0, 0, 0)
	return failure(errno)
}

func failure(errno syscall.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}
