// Package syscallfault lets a test fail, or crash a program at, any of its file operations. The
// program is the real one, with no seam in it: the Linux kernel hands each system call to the test
// (seccomp user notification) before making it.
package syscallfault
