package task

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"sluice/internal/data/record"
	"sluice/internal/plan"
)

// A PreparedTask is a task just before its mapper or reducer starts.
type PreparedTask struct {
	// Command is the command line as a user would type it. It is empty for a built-in or no command.
	Command string
	Dir     string
	Env     []string
	// Stdin is the path of a file that holds what the command would read.
	Stdin string
}

// ErrInspected ends an attempt whose Inspect returned nil.
var ErrInspected = errors.New("the task was only visited")

func (r *runningAttempt) inspect(f flow) error {
	prepared := PreparedTask{Dir: r.dir.work(), Env: slices.Concat(r.env, r.shareEnv), Stdin: filepath.Join(r.dir.work(), "stdin")}
	if _, err := os.Lstat(prepared.Stdin); err == nil { // A shipped file is already named stdin, so use another folder.
		prepared.Stdin = filepath.Join(string(r.dir), "stdin")
	}
	feed := f.feed
	if f.command != nil {
		command, err := r.command(f.command, prepared.Env)
		if err != nil {
			return err
		}
		if f, err = r.chooseLocale(f, &command); err != nil {
			return err
		}
		prepared.Command, prepared.Env, feed = command.String(), command.Env, f.feedConverted
	}
	file, err := os.Create(prepared.Stdin)
	if err != nil {
		return err
	}
	if err := errors.Join(feed(file), file.Close()); err != nil {
		return err
	}
	return cmp.Or(r.Inspect(prepared), ErrInspected)
}

// withTee makes a flow copy its output to the attempt's Tee, if it has one.
func (r *runningAttempt) withTee(f flow) flow {
	if into := f.into; r.Tee != nil {
		if kept, ok := r.Tee.(interface{ Reset() }); ok { // Discard what an earlier run of the command wrote, if it is being restarted.
			kept.Reset()
		}
		f.into = func(from plan.Framing) record.Writer { return teeWriter{into(from), r.Tee} }
	}
	return f
}

type teeWriter struct {
	record.Writer
	copy io.Writer
}

func (e teeWriter) Write(p []byte) (int, error) { return io.MultiWriter(e.copy, e.Writer).Write(p) }

func (e teeWriter) ReadFrom(r io.Reader) (int64, error) {
	return e.Writer.ReadFrom(io.TeeReader(r, e.copy))
}
