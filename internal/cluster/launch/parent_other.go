//go:build !linux

package launch

import "os/exec"

// endWithParent does nothing. If this process is killed, an ssh that is still connecting ends when it has connected or
// has given up.
func endWithParent(*exec.Cmd) {}
