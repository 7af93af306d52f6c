package launch

import (
	"os/exec"
	"syscall"
)

// endWithParent makes a command end if this process is killed. An ssh that is still connecting would not notice.
func endWithParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} }
