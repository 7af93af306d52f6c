package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"sluice/internal/plan"
)

// run runs notify.command once, with the notification on its stdin. A command that takes too long is killed, with its children.
func (p retryPolicy) run(ctx context.Context, to *plan.Notify, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, p.commandTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, to.Command[0], to.Command[1:]...)
	if _, err := os.Stat(to.Folder); err == nil { // The job's folder may not exist if the coordinator is on another machine.
		command.Dir = to.Folder
	}
	command.Env = slices.DeleteFunc(command.Environ(), isClusterSecret)
	var stderr tailBuffer
	command.Stdin, command.Stderr = bytes.NewReader(append(body, '\n')), &stderr
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second // A mailer may leave a child behind that holds stderr.

	switch err := command.Run(); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("it was killed after %s", p.commandTimeout)
	case len(bytes.TrimSpace(stderr)) > 0:
		return fmt.Errorf("%w: %s", err, strings.ToValidUTF8(string(bytes.TrimSpace(stderr)), ""))
	default:
		return err
	}
}

// isClusterSecret reports whether a NAME=value entry must be hidden from notify.command. That applies to the cluster's
// token, the path of its NATS credentials, and any SLUICE_ setting with an @, which may be a URL with a password.
func isClusterSecret(entry string) bool {
	name, value, _ := strings.Cut(entry, "=")
	return strings.HasPrefix(name, "SLUICE_TOKEN") || name == "SLUICE_NATS_CREDS" || strings.HasPrefix(name, "SLUICE_") && strings.Contains(value, "@")
}

// A tailBuffer keeps the last bytes that were written to it.
type tailBuffer []byte

func (t *tailBuffer) Write(data []byte) (int, error) {
	const kept = 300
	*t = append(*t, data...)
	*t = (*t)[max(0, len(*t)-kept):]
	return len(data), nil
}
