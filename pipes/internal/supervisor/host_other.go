//go:build !linux

package supervisor

import "syscall"

func newTracker(string) (tracker, error) { return processGroup{}, nil }

// A processGroup tracks all of a command's processes except those that leave the group.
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

type observer struct{}

func startObserver(Request) *observer { return nil }

func (*observer) finish() Observation { return Observation{} }

func dropSetupCapabilities() error { return nil }

func timesOf(stat *syscall.Stat_t) (modified, changed int64) {
	return stat.Mtimespec.Nano(), stat.Ctimespec.Nano()
}

// AvailableLayers returns the sandbox features that a supervisor can use: none outside Linux.
func AvailableLayers(string) Layers { return Layers{} }

func enterSandbox(Layers, Request) error { return syscall.ENOSYS }

func enterOverlay(string) error { return syscall.ENOSYS }

type bindMounts map[string]struct{}

func (bindMounts) add(Request) error { return syscall.ENOSYS }
