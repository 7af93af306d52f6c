package launch

import (
	"bufio"
	"cmp"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"time"
)

//go:embed script.sh
var script string

const (
	defaultPatience = 30 * time.Second
	// copyPatience is how long a copy of the binary may make no progress. ssh buffers 2 MiB, which this process cannot
	// see leave.
	copyPatience = 2 * time.Minute
)

// platforms gives the values of `uname -sm` for the platforms that Sluice is released for. A binary for any other is
// copied to every host, and found out if it does not run.
var platforms = map[string]string{
	"linux/amd64": "|Linux x86_64|", "linux/arm64": "|Linux aarch64|Linux arm64|",
	"darwin/amd64": "|Darwin x86_64|Darwin arm64|", "darwin/arm64": "|Darwin arm64|",
}

// scriptFor returns the whole text that is sent to a host's sh.
func scriptFor(host Host, mark string, self binary) string {
	builtFor, shared := runtime.GOOS+"/"+runtime.GOARCH, ""
	if host.SharesFiles {
		shared, _ = os.Executable() // Without it the binary is copied.
	}
	quote := func(value string) string { return "'" + strings.ReplaceAll(value, "'", `'\''`) + "'" }
	return fmt.Sprintf("{\nmark=%s platforms=%s built_for=%s digest=%s size=%d shared=%s\n%s}\n",
		mark, quote(platforms[builtFor]), builtFor, self.digest, self.size, quote(shared), script)
}

// errEnded means that a host's process ended by itself. Its stderr has the reason.
var errEnded = errors.New("its connection closed")

// startBinary runs the script on a host, until the binary has started there. It calls copying if the host has no copy yet.
func (p *process) startBinary(host Host, copying func()) error {
	self, err := ownBinary()
	if err != nil {
		return err
	}
	mark, patience := rand.Text(), cmp.Or(host.Patience, defaultPatience)
	// A pipe has room for the script. If the process has ended already, what it printed still has to be read.
	_, _ = io.WriteString(p.stdin, scriptFor(host, mark, self))
	for {
		_ = p.stdout.SetReadDeadline(time.Now().Add(patience)) // If the pipe is closed, so that this fails, reading fails too.
		word, rest, err := p.nextMarkedLine(mark)
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return fmt.Errorf("it did not answer within %s", patience)
		case err != nil:
			return errEnded
		case word == "start":
			return p.stdout.SetReadDeadline(time.Time{})
		case word == "copy":
			copying()
			patience = copyPatience
			if err := p.send(self); errors.Is(err, os.ErrDeadlineExceeded) {
				return errors.New("the copy of the binary stalled")
			} // After any other error, the next line or the end of the process gives the reason.
		default:
			return scriptError(rest)
		}
	}
}

// A scriptError is the script's own reason for giving up.
type scriptError string

func (e scriptError) Error() string { return string(e) }

// nextMarkedLine skips what a login prints, such as a banner.
func (p *process) nextMarkedLine(mark string) (word, rest string, err error) {
	for {
		line, err := p.reader.ReadSlice('\n')
		if marked, ok := strings.CutPrefix(string(line), mark+" "); ok && err == nil {
			p.answered.Store(true)
			p.onAnswer()
			word, rest, _ = strings.Cut(strings.TrimSpace(marked), " ")
			return word, rest, nil
		}
		p.printed.add(string(line))
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return "", "", err
		}
	}
}

func (p *process) send(self binary) error {
	const chunkBytes = 64 << 10
	content := io.NewSectionReader(self.file, 0, self.size)
	for sent := int64(0); sent < self.size; sent += chunkBytes {
		_ = p.stdin.SetWriteDeadline(time.Now().Add(copyPatience))
		if _, err := io.CopyN(p.stdin, content, min(chunkBytes, self.size-sent)); err != nil {
			return err
		}
	}
	return p.stdin.SetWriteDeadline(time.Time{})
}
