package ship

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"sluice/internal/bundle"
	"sluice/internal/bundle/codescan"
	"sluice/internal/data/input/charset"
	"sluice/internal/data/input/filename"
)

// visitNormalized visits a .txt, .csv or .tsv member with its encoding and line ends normalized. A file with
// another suffix is never changed, so it is rejected if it needs normalizing and a command passes it to a line
// tool.
func (b *Bundle) visitNormalized(m bundle.Member, it item, visit func(bundle.Member) error) error {
	isTable := filename.IsPlainText(m.Name)
	if m.Content == nil || !isTable && !it.readByLineTool {
		return visit(m)
	}
	content, release, err := rereadable(m)
	if err != nil {
		return err
	}
	defer release()
	fromStart := func() io.Reader { return io.NewSectionReader(content, 0, m.Size) }
	form, err := charset.InspectText(fromStart())
	switch {
	case errors.Is(err, charset.ErrUnmarkedUTF16):
		return fmt.Errorf("%s %w; save it as UTF-8, or make it a side input with raw = true", m.Name, err)
	case err != nil:
		return err
	}
	converts := false
	switch {
	case form.Irregularity() == "":
	case isTable:
		converts, err = b.mayConvert(m.Name, form)
	case slices.ContainsFunc(codescan.TableUses(b.commands, b.Scripts()), func(use codescan.TableUse) bool {
		return use.Covers(m.Name) && !use.Passes(fromStart(), codescan.IsClean)
	}):
		err = fmt.Errorf("it %s, so its lines would match none of the input's; end its name in .txt to have it converted", form.Irregularity())
	}
	if err != nil {
		return err
	}
	if !converts {
		m.Content = fromStart()
		return visit(m)
	}
	size, err := io.Copy(io.Discard, form.Normalize(fromStart()))
	if err != nil {
		return err
	}
	m.Content, m.Size = form.Normalize(fromStart()), size
	return visit(m)
}

// mayConvert reports whether a lookup table's encoding and line ends may be normalized. It returns false if every line
// of the job's code that names the file also decodes it. If only some do, neither choice is safe, and it returns an
// error.
func (b *Bundle) mayConvert(name string, form charset.TextForm) (bool, error) {
	var mentions, decodings int
	mayDecode, scripts := false, b.Scripts()
	for _, command := range b.commands {
		code := codescan.CodeOf(command, scripts)
		if !strings.Contains(code, path.Base(name)) {
			continue
		}
		mayDecode = mayDecode || codescan.DecodesItself(code, form)
		for line := range strings.Lines(code) {
			if n := strings.Count(line, path.Base(name)); n > 0 {
				mentions += n
				if codescan.DecodesItself(line, form) {
					decodings++
				}
			}
		}
	}
	if mayDecode && decodings < mentions {
		return false, fmt.Errorf("it %s and would be converted to UTF-8 with LF, but the job's code seems to decode it itself; "+
			"to have it as it is stored, make it a side input: side = { t = { path = %q, raw = true } }", form.Irregularity(), name)
	}
	return !mayDecode, nil
}

// rereadable returns a member's content in a form that can be read several times. An archive's member can be read only
// once, so it is copied to a temporary file.
func rereadable(m bundle.Member) (content io.ReaderAt, release func(), err error) {
	if content, ok := m.Content.(io.ReaderAt); ok {
		return content, func() {}, nil
	}
	spool, err := os.CreateTemp("", "sluice-member-")
	if err != nil {
		return nil, nil, err
	}
	release = func() { _ = spool.Close() }
	err = os.Remove(spool.Name())
	if err == nil {
		_, err = io.Copy(spool, m.Content)
	}
	if err != nil {
		release()
	}
	return spool, release, err
}
