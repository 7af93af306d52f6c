package output

import (
	"bytes"
	"errors"
	"fmt"
	"os"
)

// pidSpace identifies this boot of this machine and the PID namespace, since containers share a boot ID.
func pidSpace() (string, error) {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, err := os.Readlink("/proc/self/ns/pid")
	return string(boot) + namespace, errors.Join(bootErr, err)
}

// isZombie reports whether a process has exited but has not been reaped.
func isZombie(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return err == nil && bytes.Contains(status, []byte("\nState:\tZ"))
}
