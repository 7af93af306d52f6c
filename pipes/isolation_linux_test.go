package pipes

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// escapees leaves behind processes that ignore SIGTERM, are orphaned, and lead their own session. They all hold a lock
// on the file named lock, so it is released only when the last of them has exited.
const escapees = `exec 9>lock; flock 9; trap '' TERM
sleep 600 >/dev/null &
(setsid sh -c 'sleep 600 & sleep 600' >/dev/null 2>&1 &)
echo reporter:status:ready >&2
`

// takeLock fails if the escapees hold their lock; without LOCK_NB in flags, it waits for them.
func takeLock(t *testing.T, dir string, flags int) {
	t.Helper()
	file, err := os.Open(filepath.Join(dir, "lock"))
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|flags), file.Close()); err != nil {
		t.Errorf("a process survived: %v", err)
	}
}

// underEachIsolation tests the fallback twice on a host that allows no namespaces.
func underEachIsolation(t *testing.T, test func(*testing.T, *Pool)) {
	t.Parallel()
	for _, isolation := range []Isolation{Namespace, Subreaper} {
		t.Run(string(isolation), func(t *testing.T) {
			t.Parallel()
			pool := newPool(isolation)
			t.Cleanup(pool.Close)
			test(t, pool)
		})
	}
}

func TestNothingOutlivesTheRun(t *testing.T) {
	underEachIsolation(t, func(t *testing.T, pool *Pool) {
		dir := t.TempDir()
		if output, result, err := filter(t, pool, Command{Script: escapees + "cat", Dir: dir}, "a\n"); output != "a\n" || result.LeftRunning || err != nil {
			t.Errorf("%q, %+v, %v", output, result, err)
		}
		takeLock(t, dir, syscall.LOCK_NB)

		ctx, cancel := context.WithCancel(t.Context())
		command := Command{Script: escapees + "sleep 600", Dir: dir, OnStatus: func(string) { cancel() }}
		if _, err := pool.Run(ctx, command, nil, discard); !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
		takeLock(t, dir, syscall.LOCK_NB)
	})
}

const victimVariable = "PIPES_TEST_VICTIM"

// TestMain lets the test binary play the program that is killed.
func TestMain(m *testing.M) {
	if isolation := os.Getenv(victimVariable); isolation != "" {
		command := Command{Script: escapees + "sleep 600", OnStatus: func(status string) { fmt.Println(status) }}
		_, err := newPool(Isolation(isolation)).Run(context.Background(), command, nil, nil)
		panic(err)
	}
	m.Run()
}

func TestNothingOutlivesAKilledProgram(t *testing.T) {
	underEachIsolation(t, func(t *testing.T, pool *Pool) {
		victim := exec.CommandContext(t.Context(), "/proc/self/exe")
		victim.Dir, victim.Env = t.TempDir(), []string{victimVariable + "=" + string(pool.Isolation())}
		stdout, err := victim.StdoutPipe()
		if err := errors.Join(err, victim.Start()); err != nil {
			t.Fatal(err)
		}
		if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
			t.Fatal(err)
		}
		if err := victim.Process.Kill(); err != nil {
			t.Fatal(err)
		}
		_ = victim.Wait()
		takeLock(t, victim.Dir, 0)
	})
}

func TestKilledSupervisorFailsOneCommand(t *testing.T) {
	underEachIsolation(t, func(t *testing.T, pool *Pool) {
		if _, _, err := filter(t, pool, Command{Script: "true"}, ""); err != nil {
			t.Fatal(err)
		}
		supervisor := pool.idle[0].process.Process
		command := Command{
			Script: "exec 9>lock; flock 9; echo reporter:status: >&2; sleep 600 | cat", Dir: t.TempDir(),
			OnStatus: func(string) { _ = supervisor.Kill() },
		}
		if _, _, err := filter(t, pool, command, ""); !errors.Is(err, errSupervisorLost) {
			t.Error(err)
		}
		takeLock(t, command.Dir, 0)
		if output, _, err := filter(t, pool, Command{Script: "cat"}, "a"); output != "a" || err != nil {
			t.Errorf("the next command: %q, %v", output, err)
		}
	})
}

func TestBackgroundProcessHoldingStdout(t *testing.T) {
	underEachIsolation(t, func(t *testing.T, pool *Pool) {
		input := strings.Repeat("a\n", 300_000)
		for script, timeout := range map[string]time.Duration{"sleep 600 & cat": time.Second, "tee >(sort) >/dev/null": 0} {
			output, result, err := filter(t, pool, Command{Script: script, IdleTimeout: timeout}, input)
			if idles := timeout > 0; output != input || result.LeftRunning != idles || (err != nil) != idles {
				t.Errorf("%s: %d of %d bytes, %+v, %v", script, len(output), len(input), result, err)
			}
		}
	})
}

func TestCommandSeesAnOrdinaryHost(t *testing.T) {
	underEachIsolation(t, func(t *testing.T, pool *Pool) {
		const script = `id -u; id -g; cat /proc/$$/comm; grep -E '^Cap(Eff|Amb)' /proc/self/status; sh -c "kill -PIPE \$\$"; echo $?`
		want, err := exec.CommandContext(t.Context(), "bash", "-c", script).Output()
		if err != nil {
			t.Fatal(err)
		}
		if got, _, err := filter(t, pool, Command{Script: script}, ""); got != string(want) || err != nil {
			t.Errorf("got %q, want %q; %v", got, want, err)
		}
	})
}

func TestConcurrentCommandsHaveDifferentProcessIDs(t *testing.T) {
	underEachIsolation(t, func(t *testing.T, pool *Pool) {
		const commands = 6
		var seen sync.Map
		var started, finished sync.WaitGroup
		started.Add(commands)
		command := Command{Script: "echo reporter:status:$$ >&2; cat", OnStatus: func(pid string) {
			if _, twice := seen.LoadOrStore(pid, true); twice {
				t.Errorf("two commands are process %s", pid)
			}
			started.Done()
		}}
		for range commands {
			finished.Go(func() {
				if _, err := pool.Run(t.Context(), command, func(io.Writer) error { started.Wait(); return nil }, discard); err != nil {
					t.Error(err)
				}
			})
		}
		finished.Wait()
	})
}

func TestRunLeavesNoDescriptorOpen(t *testing.T) {
	pool := testPool(t)
	openPipes := func() (n int) {
		paths, _ := filepath.Glob("/proc/self/fd/*")
		for _, path := range paths {
			if target, _ := os.Readlink(path); strings.HasPrefix(target, "pipe:") {
				n++
			}
		}
		return n
	}
	before := openPipes()
	for _, command := range []Command{{Script: "cat | cat"}, {Script: "exit 1"}, {Argv: []string{"./missing"}}} {
		_, _, _ = filter(t, pool, command, "a")
	}
	if after := openPipes(); after > before {
		t.Errorf("%d pipes were open before, and %d after", before, after)
	}
}
