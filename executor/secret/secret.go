// Package secret masks the cluster's token and the values of pass_env variables in logs, statuses
// and error messages. It never touches a job's output.
package secret

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"sluice/internal/fault"
)

const (
	// TokenVariable holds the cluster's token, which no command may see.
	TokenVariable = "SLUICE_TOKEN"

	// minSecretBytes exempts short values such as "1" and "true", which are not secret and occur everywhere.
	minSecretBytes = 8
	// minFragmentBytes is the shortest piece of a secret that is masked where a text was truncated.
	minFragmentBytes = 4
	mask             = "[masked]"
)

// A Set holds the strings to mask, longest first.
type Set []string

// Collect returns the Set for the cluster's token and the values of the named environment variables.
func Collect(passed []string, token string) (all Set) {
	values := []string{token, os.Getenv(TokenVariable)}
	for _, name := range passed {
		values = append(values, os.Getenv(name))
	}
	for _, value := range values {
		all = append(all, quotedForms(value)...)
	}
	all = slices.DeleteFunc(all, func(secret string) bool { return len(secret) < minSecretBytes })
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(all)
}

// quotedForms returns the ways in which an error message may print a value, a line of it, or the password and
// path of a URL.
func quotedForms(value string) []string {
	parts := strings.FieldsFunc(value, func(r rune) bool { return r == '\n' || r == '\r' })
	if address, err := url.Parse(value); err == nil && address.Host != "" {
		password, _ := address.User.Password()
		parts = append(parts, password, address.RequestURI())
	}
	var forms []string
	for _, part := range append(parts, value, strings.TrimSpace(value)) {
		quoted, escaped := strconv.Quote(part), strconv.QuoteToASCII(part)
		doubled, inURL := strings.ReplaceAll(part, `\`, `\\`), strings.ReplaceAll(url.QueryEscape(part), "+", "%20")
		forms = append(forms,
			part, quoted[1:len(quoted)-1], escaped[1:len(escaped)-1], // JSON
			doubled, strings.ReplaceAll(doubled, `'`, `\'`), pythonBytes(doubled), // Python
			strings.ReplaceAll(part, `'`, `'\''`), strings.ReplaceAll(part, `'`, `'"'"'`), // Shell
			inURL, strings.ReplaceAll(inURL, "%2F", "/"), url.QueryEscape(part), url.PathEscape(part))
	}
	return forms
}

// pythonBytes escapes non-ASCII bytes as Python's repr of bytes does.
func pythonBytes(text string) string {
	var escaped []byte
	for _, b := range []byte(text) {
		if b < utf8.RuneSelf {
			escaped = append(escaped, b)
		} else {
			escaped = fmt.Appendf(escaped, `\x%02x`, b)
		}
	}
	return string(escaped)
}

// Mask replaces each secret in a text, and any partial secret at either end of a truncated text.
func (s Set) Mask(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, mask)
	}
	text, abridged := strings.CutSuffix(text, "...")
	for _, secret := range s {
		for n := min(len(secret)-1, len(text)); n >= minFragmentBytes; n-- {
			if strings.HasPrefix(text, secret[len(secret)-n:]) && n >= minSecretBytes {
				text = mask + text[n:]
			}
			if strings.HasSuffix(text, secret[:n]) && (abridged || n >= minSecretBytes) {
				text = text[:len(text)-n] + mask
			}
		}
	}
	if abridged {
		return text + "..."
	}
	return text
}

func (s Set) MaskError(failure *fault.Error) {
	for _, field := range []*string{&failure.Message, &failure.Command, &failure.Reason, &failure.Cause, &failure.Input, &failure.Stderr, &failure.Next} {
		*field = s.Mask(*field)
	}
}

// Writer returns a writer that masks secrets on their way to log. Call flush after the last write.
func (s Set) Writer(log io.Writer) (masked io.Writer, flush func()) {
	if len(s) == 0 {
		return log, func() {}
	}
	w := &maskingWriter{secrets: s, log: log}
	return w, w.flush
}

// A maskingWriter masks secrets in a stream, even if they span writes. It is safe for concurrent use.
type maskingWriter struct {
	secrets Set
	log     io.Writer

	mu sync.Mutex
	// held is the tail of the stream that has not been written yet, because it may be the start of a secret.
	held string
}

func (m *maskingWriter) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	text := m.held + string(p)
	var ready []byte
	for {
		// A secret may be the start of a longer one, so it is masked only once that is ruled out.
		start, end := m.secrets.first(text)
		if undecided := m.secrets.possibleStart(text); undecided <= start {
			ready, m.held = append(ready, text[:undecided]...), text[undecided:]
			break
		}
		ready, text = append(append(ready, text[:start]...), mask...), text[end:]
	}
	if len(ready) == 0 {
		return len(p), nil
	}
	_, err := m.log.Write(ready)
	return len(p), err
}

// first returns the position of the earliest secret in a text. If there is none, start is len(text).
func (s Set) first(text string) (start, end int) {
	start = len(text)
	for _, secret := range s {
		if at := strings.Index(text, secret); at >= 0 && at < start {
			start, end = at, at+len(secret)
		}
	}
	return start, end
}

// possibleStart returns the offset of the longest suffix of text that is the start of a secret, or len(text).
func (s Set) possibleStart(text string) int {
	start := len(text)
	for _, secret := range s {
		for at := max(0, len(text)-len(secret)+1); at < start; at++ {
			if strings.HasPrefix(secret, text[at:]) {
				start = at
			}
		}
	}
	return start
}

// flush writes the held tail at the end of the stream.
func (m *maskingWriter) flush() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.held != "" {
		_, _ = io.WriteString(m.log, m.secrets.Mask(m.held)) // A logging error must not fail the task.
	}
}
