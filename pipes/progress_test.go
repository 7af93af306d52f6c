package pipes

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestConsumedLeavesOutWhatWaitsInThePipe(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	hasRead := make(chan struct{})
	command := Command{Script: "read -r line; echo reporter:status:read >&2; sleep 100", Env: []string{"PATH=/usr/bin:/bin"}, OnStatus: func(string) { close(hasRead) }}
	_, _ = Run(ctx, command, func(stdin io.Writer) error {
		defer stop()
		_, err := io.WriteString(stdin, "one\ntwo\nthree\n")
		<-hasRead
		if read, written := stdin.(Stdin).Consumed(); read != 4 || written != 14 {
			t.Errorf("the command has read %d of %d bytes, want 4 of 14", read, written)
		}
		return err
	}, nil)
}

func TestAnUnfinishedLineIsLoggedAtOnce(t *testing.T) {
	var log strings.Builder
	var counted int64
	command := Command{Log: &log, OnCounter: func(_, _ string, n int64) error { counted += n; return nil }}
	expect := func(want string) io.Reader {
		return readerFunc(func([]byte) (int, error) {
			if log.String() != want {
				t.Errorf("while stderr is silent the log holds %q, want %q", &log, want)
			}
			return 0, io.EOF
		})
	}
	stderr := iotest.OneByteReader(io.MultiReader(
		strings.NewReader("loading..."), expect("loading..."),
		strings.NewReader("reporter:coun"), expect("loading..."),
		strings.NewReader("ter:a,b,3\n reported"), expect("loading... reported"),
	))
	if err := newStderrReader(&command).consume(stderr); err != nil || counted != 3 || log.String() != "loading... reported" {
		t.Errorf("got the log %q, the count %d and the error %v", &log, counted, err)
	}
}
