package syscallfault

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Call is one file operation that the program is about to make.
type Call struct {
	Name string
	Path string
	// Writable says that the call is on a descriptor that is open for writing.
	Writable bool
}

// Run runs cmd, and asks decide about each file operation of its own process, one at a time. An
// error number fails the call; zero lets it through. The program's children are left alone.
// cmd must have no ExtraFiles.
func Run(cmd *exec.Cmd, decide func(Call) syscall.Errno) error {
	wait, err := Start(cmd, decide)
	if err != nil {
		return err
	}
	return wait()
}

// Start is Run that returns once the program has started. Call wait in place of cmd.Wait.
func Start(cmd *exec.Cmd, decide func(Call) syscall.Errno) (wait func() error, err error) {
	listener, err := start(cmd)
	if err != nil {
		return nil, err
	}
	stop, stopped := make(chan struct{}), make(chan error)
	go func() { stopped <- answer(listener, cmd.Process.Pid, decide, stop) }()
	return func() error {
		err := cmd.Wait()
		close(stop)
		return errors.Join(err, <-stopped, unix.Close(listener))
	}, nil
}

// start starts this binary as the launcher, which becomes the program, and receives its listener.
func start(cmd *exec.Cmd) (listener int, err error) {
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, unix.Close(sockets[0])) }()
	theirs := os.NewFile(uintptr(sockets[1]), "launcher")
	cmd.Path, cmd.Args = "/proc/self/exe", append([]string{launcherName, cmd.Path}, cmd.Args...)
	cmd.ExtraFiles = []*os.File{theirs}
	if err := errors.Join(cmd.Start(), theirs.Close()); err != nil {
		return 0, err
	}

	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := unix.Recvmsg(sockets[0], make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil || n == 0 {
		return 0, fmt.Errorf("the launcher sent no listener: %w", errors.Join(err, cmd.Wait()))
	}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	if err != nil {
		return 0, err
	}
	descriptors, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return 0, err
	}
	return descriptors[0], nil
}
