package link

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"sluice/internal/fault"
)

// connect returns a link whose other end serves the handlers, and that end.
func connect(t *testing.T, handlers Handlers) (near, far *Link) {
	a, b := net.Pipe()
	near, far = Open(Launcher, a, a), Open(Host, b, b)
	var serving sync.WaitGroup
	serving.Go(func() { _ = far.Serve(handlers) })
	t.Cleanup(func() {
		near.Close()
		serving.Wait()
	})
	return near, far
}

func TestConcurrentCallsKeepTheirBytes(t *testing.T) {
	near, _ := connect(t, Handlers{"echo": func(_ context.Context, call *Call) error {
		_, err := io.Copy(call, call)
		return err
	}})
	var calls sync.WaitGroup
	for seed := range byte(20) {
		calls.Go(func() {
			source := rand.NewChaCha8([32]byte{seed})
			random := rand.New(source)
			sent := make([]byte, random.IntN(1<<seed))
			_, _ = source.Read(sent)
			call, err := near.Start(t.Context(), "echo", nil)
			if err != nil {
				t.Error(err)
				return
			}
			defer func() { _ = call.Close() }()
			calls.Go(func() { // A failure shows in what comes back.
				for rest := sent; len(rest) > 0; {
					n := random.IntN(len(rest) + 1)
					_, _ = call.Write(rest[:n])
					rest = rest[n:]
				}
				_ = call.End()
			})
			if got, err := io.ReadAll(call); err != nil || !bytes.Equal(got, sent) {
				t.Errorf("seed %d: %d of %d bytes came back, %v", seed, len(got), len(sent), err)
			}
		})
	}
	calls.Wait()
}

func TestAnErrorKeepsItsKindAndAdvice(t *testing.T) {
	near, _ := connect(t, Handlers{"fail": func(context.Context, *Call) error {
		return fmt.Errorf("outer: %w", fault.New(fault.Final, "inner: %w", fs.ErrNotExist).WithNext("advice"))
	}})
	// The caller is still sending when the handler gives up.
	call, err := near.Start(t.Context(), "fail", nil)
	for err == nil {
		_, err = call.Write(make([]byte, 64<<10))
	}
	err = call.Wait()
	got := fault.From(err)
	if !errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) || got.Class != fault.Final || got.Next != "advice" || got.Message != "outer: inner: file does not exist" {
		t.Errorf("got %+v", *got)
	}
}

func TestABreakIsNeverTheEndOfTheData(t *testing.T) {
	for name, breakOff := range map[string]func(*Link, *Call){
		"call": func(_ *Link, call *Call) { _ = call.Close() },
		"link": func(far *Link, _ *Call) { far.Close() },
	} {
		served := make(chan *Call)
		near, far := connect(t, Handlers{"read": func(ctx context.Context, call *Call) error {
			_, err := call.Write([]byte("half"))
			served <- call
			<-ctx.Done()
			return err
		}})
		call, err := near.Start(t.Context(), "read", nil)
		if err != nil {
			t.Fatal(err)
		}
		breakOff(far, <-served)
		if _, err := io.ReadAll(call); !errors.Is(err, ErrBrokeOff) {
			t.Errorf("the end of the %s gave %v", name, err)
		}
	}
}

func TestOnlySilenceEndsAnIdleLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, _ := connect(t, nil)
		time.Sleep(10 * SilenceLimit)
		if near.session.IsClosed() {
			t.Error("an idle link has closed")
		}

		mute, _ := net.Pipe()
		began := time.Now()
		if err := Open(Host, mute, mute).Serve(nil); !errors.Is(err, ErrSilent) || time.Since(began) != SilenceLimit {
			t.Errorf("got %v after %s", err, time.Since(began))
		}
	})
}
