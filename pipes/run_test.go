package pipes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func testPool(t testing.TB) *Pool {
	pool := NewPool()
	t.Cleanup(pool.Close)
	return pool
}

func feedText(text string) func(io.Writer) error {
	return func(stdin io.Writer) error {
		_, err := io.WriteString(stdin, text)
		return err
	}
}

// filter runs a command over input, in a new folder unless it has one, and returns its output.
func filter(t testing.TB, pool *Pool, command Command, input string) (string, Result, error) {
	if command.Dir == "" {
		command.Dir = t.TempDir()
	}
	if command.Env == nil {
		command.Env = []string{"PATH=" + os.Getenv("PATH"), "LANG=C"}
	}
	var output strings.Builder
	result, err := pool.Run(t.Context(), command, feedText(input), func(stdout io.Reader) error {
		_, err := io.Copy(&output, stdout)
		return err
	})
	return output.String(), result, err
}

func TestDataPassesThroughWhole(t *testing.T) {
	pool := testPool(t)
	input := strings.Repeat("a line\x00 with\xff any bytes\r\n", 200_000)
	for _, command := range []Command{{Argv: []string{"cat"}}, {Script: "cat | dd bs=1k status=none"}} {
		output, result, err := filter(t, pool, command, input)
		if err != nil || output != input || result.LeftInput || result.CPU <= 0 {
			t.Errorf("%s: %d of %d bytes, %+v, %v", command, len(output), len(input), result, err)
		}
	}
}

func TestUnreadInputIsNoticed(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	pool := testPool(t)
	for _, lines := range []int{2, 1_000_000} {
		for script, want := range map[string]bool{
			"true": true, "read line": true, "exec <&-; echo a": true,
			"cat": false, "head -c 1": false, "cat | head -c 1 | cat": false, "head -c 1 >t; cat t": false,
			"head -c 1 /dev/null": true, "python3 - <<EOF\nprint(1)\nEOF": true, "x=$(seq 100000 | head -1); echo $x": true,
			"cat | sed 1q": false, "cat | grep -m1 a >t; cat t": false, "cat | awk '{ exit }'": false,
		} {
			_, result, err := filter(t, pool, Command{Script: script}, strings.Repeat("a\n", lines))
			if err != nil || result.LeftInput != want {
				t.Errorf("%s on %d lines: %+v, %v", script, lines, result, err)
			}
		}
	}
	if _, result, err := filter(t, pool, Command{Script: "true"}, ""); err != nil || result.LeftInput {
		t.Errorf("no input: %+v, %v", result, err)
	}
}

var errInjected = errors.New("injected")

func TestFailedFeedIsNotTheEndOfInput(t *testing.T) {
	t.Parallel()
	dir, ready := t.TempDir(), make(chan struct{})
	command := Command{Script: "trap '' TERM; echo reporter:status: >&2; cat; : >finished", Dir: dir, OnStatus: func(string) { close(ready) }}
	var drainError error
	_, err := Run(t.Context(), command, func(io.Writer) error {
		<-ready
		return errInjected
	}, func(stdout io.Reader) error {
		drainError = discard(stdout)
		return drainError
	})
	if !errors.Is(err, errInjected) || !errors.Is(drainError, errInjected) {
		t.Errorf("Run: %v; drain: %v", err, drainError)
	}
	if _, err := os.Stat(filepath.Join(dir, "finished")); err == nil {
		t.Error("the command saw the end of its input")
	}
}

func TestClosedInputIsNotAFeedError(t *testing.T) {
	t.Parallel()
	pool := testPool(t)
	for _, own := range []error{nil, errInjected} {
		_, err := pool.Run(t.Context(), Command{Script: "true"}, func(stdin io.Writer) error {
			_, err := stdin.Write(make([]byte, 4*pipeSize))
			if own != nil {
				return own
			}
			return fmt.Errorf("feeding: %w", err)
		}, discard)
		if !errors.Is(err, own) {
			t.Errorf("got %v, want %v", err, own)
		}
	}
}

func TestDrainErrors(t *testing.T) {
	t.Parallel()
	pool := testPool(t)
	failAtOnce := func(io.Reader) error { return errInjected }
	failAtEnd := func(stdout io.Reader) error { return errors.Join(discard(stdout), errInjected) }
	if _, err := pool.Run(t.Context(), Command{Script: "yes | cat"}, nil, failAtOnce); !errors.Is(err, errInjected) {
		t.Errorf("at once: %v", err)
	}
	if _, err := pool.Run(t.Context(), Command{Script: "echo a"}, nil, failAtEnd); !errors.Is(err, errInjected) {
		t.Errorf("at the end: %v", err)
	}
	if _, err := pool.Run(t.Context(), Command{Script: "printf half; exit 3"}, nil, failAtEnd); reasonOf(t, err) != "exit status 3" {
		t.Errorf("after a crash: %v", err)
	}
	if _, err := pool.Run(t.Context(), Command{Script: "seq 500000"}, nil, func(io.Reader) error { return nil }); err != nil {
		t.Errorf("a drain that wants nothing: %v", err)
	}
}

func TestCancelEndsTheCommand(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancelCause(t.Context())
	command := Command{Script: "echo reporter:status: >&2; sleep 600", OnStatus: func(string) { cancel(errInjected) }}
	if _, err := Run(ctx, command, nil, discard); !errors.Is(err, errInjected) {
		t.Error(err)
	}
}

func TestIdleTimeout(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	command := Command{Script: "sleep 600", IdleTimeout: 50 * time.Millisecond}
	for _, input := range []string{"", strings.Repeat("a", 4*pipeSize)} {
		_, _, err := filter(t, testPool(t), command, input)
		if got := reasonOf(t, err); got != "idle timeout: it took no input and wrote nothing for 50ms" {
			t.Error(got)
		}
	}
}

func TestSilentComputingGetsLonger(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	command := Command{Script: "while :; do :; done", IdleTimeout: 200 * time.Millisecond}
	_, _, err := filter(t, testPool(t), command, "")
	if got := reasonOf(t, err); got != "idle timeout: it computed, but took no input and wrote nothing, for 2s" {
		t.Error(got)
	}
}

func TestBackgroundProcessesAreWaitedFor(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	pool := testPool(t)
	if got, _, err := filter(t, pool, Command{Script: "tee >(sleep 1.5; sed s/^/late-/)"}, "a\n"); got != "a\nlate-a\n" || err != nil {
		t.Errorf("%q, %v", got, err)
	}
	command := Command{Script: "while sleep 0.1; do echo alive >&2; done & cat", IdleTimeout: 300 * time.Millisecond}
	_, result, err := filter(t, pool, command, "a\n")
	if !result.LeftRunning || !strings.Contains(reasonOf(t, err), "left a background process") {
		t.Errorf("%+v, %v", result, err)
	}
}

func TestIdlenessCountsOnlyWhileBothSidesWait(t *testing.T) {
	var s streams
	defer s.close()
	if err := s.open(true, false); err != nil {
		t.Fatal(err)
	}
	watch := idleWatch{streams: &s, root: -1, timeout: time.Hour}
	feedWaits, drainWaits := &s.stdin.waiting, &s.stdout.waiting
	for i, step := range []struct {
		happen func()
		want   int
	}{
		{func() { drainWaits.Store(true) }, 0},
		{func() { drainWaits.Store(false); feedWaits.Store(true) }, 0},
		{func() { drainWaits.Store(true) }, 1},
		{func() {}, 2},
		{func() { s.stderr.moved.Add(1) }, 0},
		{func() { _, _ = s.stdin.Write([]byte("ab")) }, 0},
		{func() {}, 1},
		{func() { _, _ = syscall.Read(s.stdin.childEnd, make([]byte, 1)) }, 0},
		{func() { watch.exited = true }, 0},
		{func() { s.stderr.moved.Add(1) }, 1},
		{func() { s.stdout.moved.Add(1) }, 0},
	} {
		step.happen()
		if err := watch.sample(); err != nil || watch.sleeping != step.want {
			t.Errorf("step %d: %d idle samples, want %d; %v", i, watch.sleeping, step.want, err)
		}
	}
}

func TestProgramBeingWrittenIsTriedAgain(t *testing.T) {
	t.Parallel()
	pool, path := testPool(t), filepath.Join(t.TempDir(), "program")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o755)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := file.WriteString("#!/bin/sh\necho ran\n"); err != nil {
		t.Fatal(err)
	}
	time.AfterFunc(20*time.Millisecond, func() { _ = file.Close() })
	if output, _, err := filter(t, pool, Command{Argv: []string{path}}, ""); output != "ran\n" || err != nil {
		t.Errorf("%q, %v", output, err)
	}
}

func TestLargeEnvironmentArrives(t *testing.T) {
	value := strings.Repeat("v", 100_000)
	command := Command{Script: `echo "$A$B$C$D"`, Env: []string{"A=" + value, "B=" + value, "C=" + value, "D=" + value}}
	if output, _, err := filter(t, testPool(t), command, ""); output != strings.Repeat(value, 4)+"\n" || err != nil {
		t.Errorf("%d bytes, %v", len(output), err)
	}
}
