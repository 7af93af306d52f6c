//go:build !linux

package supervisor

import "syscall"

type observer struct{}

func startObserver(Request) *observer { return nil }

func (*observer) finish() Observation { return Observation{} }

func dropLentCapabilities() error { return nil }

func timesOf(stat *syscall.Stat_t) (modified, changed int64) {
	return stat.Mtimespec.Nano(), stat.Ctimespec.Nano()
}
