//go:build !linux

package supervisor

import "syscall"

func confine(string) (confinement, error) { return processGroup{}, nil }

// A processGroup holds every process of a command but those that choose to leave it.
type processGroup struct{}

func (processGroup) prepare(uint32) (*syscall.SysProcAttr, error) {
	return &syscall.SysProcAttr{Setsid: true}, nil
}

func (processGroup) kill(command int) { _ = syscall.Kill(-command, syscall.SIGKILL) }

func sleep(nanoseconds int64) {
	duration := syscall.NsecToTimeval(nanoseconds)
	_ = syscall.Select(0, nil, nil, nil, &duration)
}

// release kills the command's orphans, which the supervisor cannot wait for.
func (g processGroup) release(command int) { g.kill(command) }
