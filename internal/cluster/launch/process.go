package launch

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"
)

const (
	// exitTimeout is how long a host's process may take to end after its stdin is closed.
	exitTimeout = 5 * time.Second
	// killDelay is how long a process has between SIGTERM and SIGKILL.
	killDelay = time.Second
)

// A process is the child, such as ssh, that leads to a host.
type process struct {
	cmd           *exec.Cmd
	stdin, stdout *os.File
	// reader is the only reader of stdout.
	reader *bufio.Reader
	// stderr holds the end of what the process wrote there, and printed the same for stdout before the binary started.
	stderr, printed lastLines
	// answered is set once the script is known to be running, and onAnswer is called for each of its lines.
	answered atomic.Bool
	onAnswer func()
	// terminal, if set, is shown stderr until the script answers.
	terminal io.Writer
	exited   chan struct{}
}

// startProcess starts a command in a session of its own. Ctrl-C then reaches only this process, which stops the hosts in
// order, and the command has no terminal on which to wait for a password. If terminal is set, the command stays in this
// session instead, so that it can ask for one.
func startProcess(cmd *exec.Cmd, terminal io.Writer, log zerolog.Logger) (*process, error) {
	childIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	stdout, childOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, childIn.Close(), stdin.Close())
	}
	p := &process{cmd: cmd, stdin: stdin, stdout: stdout, reader: bufio.NewReader(stdout), terminal: terminal, onAnswer: func() {}, exited: make(chan struct{})}
	p.stderr.log, p.printed.log = log, log
	cmd.Stdin, cmd.Stdout, cmd.Stderr = childIn, childOut, stderrOf{p}
	cmd.WaitDelay = killDelay / 10 // A master connection of ssh may keep stderr open.
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Setsid = terminal == nil

	started := make(chan error)
	go func() {
		runtime.LockOSThread() // A parent-death signal is sent when the thread that started the child ends.
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // explain reads the exit status.
			close(p.exited)
		}
	}()
	err = <-started
	_, _ = childIn.Close(), childOut.Close()
	if err != nil {
		_ = p.Close()
		return nil, err
	}
	return p, nil
}

// Read reads the process's stdout.
func (p *process) Read(data []byte) (int, error) { return p.reader.Read(data) }

// Close closes the pipes, which asks the host to stop. It may be called more than once.
func (p *process) Close() error { return errors.Join(p.stdin.Close(), p.stdout.Close()) }

// end closes the pipes, gives the process some time to end by itself, and kills whatever is left of it.
func (p *process) end(timeout time.Duration) {
	_ = p.Close()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		select {
		case <-p.exited:
			return
		case <-time.After(timeout):
			p.signal(signal)
		}
		timeout = killDelay
	}
	<-p.exited
}

// signal ignores errors, since the process may just have ended.
func (p *process) signal(signal syscall.Signal) {
	if p.cmd.SysProcAttr.Setsid {
		_ = syscall.Kill(-p.cmd.Process.Pid, signal)
	} else {
		_ = p.cmd.Process.Signal(signal)
	}
}

// stderrOf receives a process's stderr.
type stderrOf struct{ process *process }

func (w stderrOf) Write(text []byte) (int, error) {
	if p := w.process; p.terminal != nil && !p.answered.Load() {
		_, _ = p.terminal.Write(text)
	}
	w.process.stderr.add(string(text))
	return len(text), nil
}

// explain adds what the process said to the error with which its host ended. Call it after end.
func (p *process) explain(err error) error {
	_, fromScript := errors.AsType[scriptError](err)
	switch said := p.stderr.String(); {
	case errors.Is(err, errEnded) && said == "" && !p.answered.Load() && p.printed.String() != "":
		return fmt.Errorf("its login ran no sh, and said: %s", p.printed.String())
	case errors.Is(err, errEnded) && said == "":
		return fmt.Errorf("%w (%s)", err, p.cmd.ProcessState)
	case errors.Is(err, errEnded) && !p.answered.Load():
		return errors.New(said)
	case said != "" && (fromScript || errors.Is(err, errEnded)):
		return fmt.Errorf("%w: %s", err, said)
	}
	return err
}

// lastLines logs what is added to it, and keeps the last lines that are not blank. It is safe for concurrent use.
type lastLines struct {
	log zerolog.Logger

	mu    sync.Mutex
	lines []string
}

func (l *lastLines) add(text string) {
	// ssh may follow the cause with two lines about the connection having closed.
	const keptLines, keptRunes = 3, 200
	l.mu.Lock()
	defer l.mu.Unlock()
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			l.log.Info().Str("line", line).Msg("a host printed")
			l.lines = append(l.lines[max(0, len(l.lines)+1-keptLines):], fmt.Sprintf("%.*s", keptRunes, line))
		}
	}
}

func (l *lastLines) reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = nil
}

func (l *lastLines) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.lines, "; ")
}
