//go:build !linux

package supervisor

import "syscall"

// AvailableLayers returns what a supervisor in the given mode can make a sandbox of.
func AvailableLayers(string) Layers { return Layers{} }

func enterSandbox(Layers, Request) error { return syscall.ENOSYS }

type binds map[string]struct{}

func (binds) add(Request) error { return syscall.ENOSYS }
