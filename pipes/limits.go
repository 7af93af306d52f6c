package pipes

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"sluice/pipes/internal/supervisor"
)

// ErrUnenforceable is wrapped by the error for a MemoryLimit, Sandbox or Overlay that the host cannot enforce.
var ErrUnenforceable = errors.New("cannot enforce")

func unenforceable(what, why string) error {
	return fmt.Errorf("host %s %w %s: %s", hostName(), ErrUnenforceable, what, why)
}

func hostName() string {
	name, _ := os.Hostname() // The name is only used in messages.
	return name
}

// Sandboxing names the kernel features that enforce a Sandbox on this host. It is empty if there are none.
func (p *Pool) Sandboxing() string {
	switch layers := supervisor.AvailableLayers(p.Isolation().mode()); {
	case layers.Namespaces && layers.Landlock:
		return "namespaces and Landlock"
	case layers.Namespaces:
		return "namespaces"
	case layers.Landlock:
		return "Landlock and seccomp"
	}
	return ""
}

func (p *Pool) canEnforce(command Command) error {
	if command.Sandbox != nil && p.Sandboxing() == "" {
		return unenforceable("the sandbox", "that needs Linux with either namespaces (5.12 or later) or Landlock (6.2 or later)")
	}
	if command.Overlay != "" && p.Isolation() != Namespace {
		return unenforceable("the overlay", "that needs Linux's namespaces")
	}
	if command.MemoryLimit > 0 && !supervisor.CanMeasureMemory() {
		return unenforceable("the memory limit", "that needs Linux's /proc")
	}
	return nil
}

func (c Command) addLimits(request *supervisor.Request) error {
	request.MemoryLimit, request.Overlay = c.MemoryLimit, c.Overlay
	if c.Observer != nil {
		request.Observe, request.Own = true, c.Observer.Own
	}
	for _, mount := range c.Mounts {
		request.Binds = append(request.Binds, mount.Source, mount.Target)
	}
	for _, file := range c.Hidden {
		path, err := filepath.Abs(file)
		if err == nil {
			path, err = filepath.EvalSymlinks(path)
		}
		if err == nil && file != "" { // The command cannot reach a path that this process cannot.
			request.Hidden = append(request.Hidden, path)
		}
	}
	if c.Sandbox == nil {
		return nil
	}
	request.Writable, request.Offline = []string{request.Dir}, !c.Sandbox.Network
	for _, folder := range c.Sandbox.Writable {
		path, err := filepath.Abs(folder)
		if err != nil {
			return err
		}
		request.Writable = append(request.Writable, path)
	}
	for _, folder := range request.Writable {
		if _, err := os.Stat(folder); err != nil {
			return err
		}
	}
	return nil
}

type memoryError struct{ held, limit int64 }

func (e memoryError) Error() string {
	const mebibyte = 1 << 20
	return fmt.Sprintf("killed on host %s for holding %d MiB, over its memory limit of %.6g MiB",
		hostName(), (e.held+mebibyte-1)/mebibyte, float64(e.limit*10/mebibyte)/10)
}
