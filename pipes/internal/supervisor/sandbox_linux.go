package supervisor

import "syscall"

// From linux/prctl.h, linux/capability.h and fcntl.h.
const (
	prSetNoNewPrivileges = 38
	openPath             = 0x200000
	// fileCapabilities are CHOWN, DAC_OVERRIDE, FOWNER and FSETID. They let root read any file and unpack any archive,
	// but do not override a read-only mount or Landlock.
	fileCapabilities = 1<<0 | 1<<1 | 1<<3 | 1<<4
)

// harmlessDevices are those that a sandboxed command may use.
var harmlessDevices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

// AvailableLayers returns the sandbox features that a supervisor in the given mode can use.
func AvailableLayers(mode string) Layers {
	return Layers{Namespaces: mode == Namespaced && hasMountAttributes(), Landlock: landlockVersion() >= landlockTruncation}
}

// enterSandbox permanently confines the calling thread, and so the command that it will start.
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
		hidden = nil // Bind mounts will hide these files, so Landlock need not.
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
	return asError(errno)
}

func asError(errno syscall.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}
