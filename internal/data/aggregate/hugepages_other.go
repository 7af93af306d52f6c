//go:build !linux

package aggregate

func preferHugePages([]entry) {}
