//go:build !linux

package output

import "golang.org/x/sys/unix"

// pidSpace identifies this boot of this machine.
func pidSpace() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }

func isZombie(int) bool { return false }
