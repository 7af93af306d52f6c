//go:build !linux

package supervisor

import "syscall"

// AvailableLayers returns what a supervisor in the given mode can make a sandbox of.
func AvailableLayers(string) Layers { return Layers{} }

func enterSandbox(Layers, Request) error { return syscall.ENOSYS }
