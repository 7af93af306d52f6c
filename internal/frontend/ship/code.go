package ship

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"path"
	"slices"

	"sluice/internal/bundle"
	"sluice/internal/bundle/codescan"
	"sluice/internal/data/format"
	"sluice/internal/data/input/filename"
)

// Scripts returns the text of each shipped script, by name. A nil Bundle has none.
func (b *Bundle) Scripts() map[string]string {
	if b == nil {
		return map[string]string{}
	}
	return scriptsAmong(slices.Values(b.items))
}

func scriptsAmong(items iter.Seq[item]) map[string]string {
	scripts := map[string]string{}
	for it := range items {
		if it.kind != fileItem || it.size > maxSourceBytes || it.role == dataRole && !codescan.IsSource(it.name) {
			continue
		}
		_ = it.walk(func(m bundle.Member) error { // Writing the bundle reports a file that cannot be read.
			text, err := io.ReadAll(m.Content)
			scripts[it.name] = string(withUnixText(text))
			return err
		})
	}
	return scripts
}

// HoldsQuotedFields reports whether any shipped data file may be CSV with quoted fields.
func (b *Bundle) HoldsQuotedFields() bool {
	if b == nil {
		return false
	}
	return slices.ContainsFunc(b.items, func(it item) bool {
		return it.role == dataRole && it.walk(func(m bundle.Member) error {
			if m.Content == nil || codescan.IsSource(m.Name) || !filename.MayBeTable(m.Name) {
				return nil
			}
			_, err := io.Copy(&format.QuoteFinder{}, m.Content)
			return err
		}) != nil
	})
}

// Named returns the content of each shipped file that one of words names and that is small enough
// to be a script, by name.
func (b *Bundle) Named(words []string) (map[string]string, error) {
	texts := map[string]string{}
	if b == nil {
		return texts, nil
	}
	named := *b
	named.items = slices.DeleteFunc(slices.Clone(b.items), func(it item) bool {
		isNamed := func(word string) bool { return path.Clean(word) == it.name }
		return it.kind != fileItem || it.size > maxSourceBytes || !slices.ContainsFunc(words, isNamed)
	})
	return texts, named.walk(func(m bundle.Member) error {
		text, err := io.ReadAll(m.Content)
		texts[m.Name] = string(text)
		return err
	})
}

// Mentions reports whether any of words may occur in a shipped program, or in a shipped file that is small enough to be
// source code. A nil Bundle mentions nothing.
func (b *Bundle) Mentions(words ...string) bool {
	if b == nil {
		return false
	}
	// A read error counts as a match, since the file might contain the words.
	return b.walk(func(m bundle.Member) error {
		if m.Content == nil || m.Size > maxSourceBytes && m.Mode&0o100 == 0 {
			return nil
		}
		return search(m.Content, words)
	}) != nil
}

const maxSourceBytes = 1 << 20

var errFound = errors.New("found")

// search returns errFound if content holds one of words.
func search(content io.Reader, words []string) error {
	overlap := 0
	for _, word := range words {
		overlap = max(overlap, len(word))
	}
	window := make([]byte, overlap+32<<10)
	for kept := 0; ; {
		n, err := content.Read(window[kept:])
		text := window[:kept+n]
		if slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(text, []byte(word)) }) {
			return errFound
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		kept = copy(window, text[max(len(text)-overlap, 0):])
	}
}
