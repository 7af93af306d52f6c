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

	// minSecretBytes spares values such as "1" and "true", which are no secret and occur everywhere.
	minSecretBytes = 8
	// minFragmentBytes is how much of a secret is masked where a text was cut in the middle of one.
	minFragmentBytes = 4
	mask             = "[masked]"
)

// A Set holds the values that no log, message or status may show, longest first. Output is never masked.
type Set []string

// Collect gathers the cluster's token and the values of the variables that a job passes on.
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

// quotedForms gives the forms in which a traceback may quote a value, or the secret part of it.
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
			part, quoted[1:len(quoted)-1], escaped[1:len(escaped)-1], // As JSON has it.
			doubled, strings.ReplaceAll(doubled, `'`, `\'`), pythonBytes(doubled), // As Python does.
			strings.ReplaceAll(part, `'`, `'\''`), strings.ReplaceAll(part, `'`, `'"'"'`), // As a shell does.
			inURL, strings.ReplaceAll(inURL, "%2F", "/"), url.QueryEscape(part), url.PathEscape(part))
	}
	return forms
}

// pythonBytes writes what is not ASCII as Python shows it in bytes.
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

// Mask masks each secret in a text, and what is left of one where the text was cut at either end.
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
	for _, field := range []*string{&failure.Message, &failure.Command, &failure.Cause, &failure.Input, &failure.Stderr, &failure.Next} {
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

// A maskingWriter masks the secrets in a stream, however it is cut. It is safe for concurrent use.
type maskingWriter struct {
	secrets Set
	log     io.Writer

	mu sync.Mutex
	// held is the end of what has been written, if a secret starts with it.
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

// first finds the earliest secret in a text. If there is none, it starts at the text's end.
func (s Set) first(text string) (start, end int) {
	start = len(text)
	for _, secret := range s {
		if at := strings.Index(text, secret); at >= 0 && at < start {
			start, end = at, at+len(secret)
		}
	}
	return start, end
}

// possibleStart is the offset from which more text could make a secret, or else the text's length.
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

// flush writes what was held back, once nothing more will come.
func (m *maskingWriter) flush() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.held != "" {
		_, _ = io.WriteString(m.log, m.secrets.Mask(m.held)) // Trouble with a log does not fail its task.
	}
}
