package sideinput

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"sluice/executor/assignment"
	"sluice/internal/bundle/codescan"
	"sluice/internal/data/input"
	"sluice/internal/data/input/charset"
	"sluice/internal/data/input/filename"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
	"sluice/pipes"
)

func inspectFile(path string) (charset.TextForm, error) {
	file, err := os.Open(path)
	if err != nil {
		return charset.TextForm{}, err
	}
	defer func() { _ = file.Close() }()
	return charset.InspectText(file)
}

// normalizeTable converts a copied text file in place to UTF-8 with LF, so that its lines match those that the
// same file would give as input.
func normalizeTable(copied string, file plan.SideFile) error {
	form, err := inspectFile(copied)
	if errors.Is(err, charset.ErrUnmarkedUTF16) {
		failure := fault.New(fault.Final, "%s %w", file.Name, err)
		failure.Next = "save it as UTF-8; or, if the command decodes it, set raw = true for the side input"
		return failure
	}
	if err != nil || form.Irregularity() == "" {
		return err
	}
	saved, err := os.Open(copied)
	if err != nil {
		return err
	}
	defer func() { _ = saved.Close() }()
	if err := os.Remove(copied); err != nil {
		return err
	}
	clean, err := os.OpenFile(copied, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	_, err = io.Copy(clean, form.Normalize(saved))
	return errors.Join(err, clean.Close())
}

// stageCode returns the text of the stage's commands and of the scripts that they name. It also returns the files that
// this code passes to line-oriented tools, as in grep -f FILE.
func stageCode(a *assignment.Loaded, workDir string) (code string, uses []codescan.TableUse) {
	const maxScriptBytes = 1 << 20
	folder := os.DirFS(workDir)
	whole := *a
	whole.Kind = protocol.List // For a listing, Commands returns all of the stage's commands, not just this task's.
	for _, planned := range whole.Commands() {
		command := pipes.Command{Script: planned.Script, Argv: planned.Argv}
		scripts := map[string]string{}
		for _, word := range command.Words() {
			name := path.Clean(word)
			if !codescan.IsSource(name) && !strings.HasPrefix(word, "./") {
				continue
			}
			if info, err := fs.Stat(folder, name); err == nil && info.Mode().IsRegular() && info.Size() <= maxScriptBytes {
				text, _ := fs.ReadFile(folder, name) // The command reports a script that cannot be read.
				scripts[name] = string(text)
			}
		}
		code, uses = code+codescan.CodeOf(command, scripts)+"\n", append(uses, codescan.TableUses([]pipes.Command{command}, scripts)...)
	}
	return code, uses
}

// checkUses fails if a line-oriented tool such as grep is given a file whose encoding or line endings need converting.
// Such a file was not converted because its suffix does not mark it as text.
func (s *localCopy) checkUses(side plan.Side, uses []codescan.TableUse) error {
	for _, file := range s.files {
		name := path.Join(side.Name, string(file.Name))
		isUsed := slices.ContainsFunc(uses, func(use codescan.TableUse) bool { return use.Covers(name) })
		if !isUsed || filename.IsPlainText(name) || file.File.Pin == "" { // A file without a pin is a step's result.
			continue
		}
		if _, known := s.clean.Load(name); known {
			continue
		}
		form, err := inspectFile(s.path(file))
		irregularity := form.Irregularity()
		if errors.Is(err, charset.ErrUnmarkedUTF16) {
			irregularity = err.Error()
		} else if err != nil {
			return err
		}
		if irregularity == "" {
			s.clean.Store(name, true)
		} else if slices.ContainsFunc(uses, func(use codescan.TableUse) bool {
			return use.Covers(name) && !passes(use, s.path(file), codescan.IsClean)
		}) {
			failure := fault.New(fault.Final, "%s %s, so its lines would match none of the input's", name, irregularity)
			failure.Next = "end its name in .txt, .csv or .tsv to have it converted"
			return failure
		}
	}
	return nil
}

func passes(use codescan.TableUse, path string, isGood func([]byte) bool) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	return use.Passes(file, isGood)
}

// checkDecoding fails if a file was converted to UTF-8 but the stage's code seems to decode its original
// encoding.
func (s *localCopy) checkDecoding(ctx context.Context, side plan.Side, code string) error {
	if !strings.Contains(code, side.Name) || !codescan.MayDecodeTables(code) {
		return nil
	}
	for _, file := range s.files {
		if !filename.IsPlainText(string(file.Name)) || file.File.Pin == "" {
			continue
		}
		form, _ := charset.InspectText(bytes.NewReader(input.ReadPrefix(ctx, file.File))) // normalizeTable has already reported any error.
		if codescan.DecodesItself(code, form) {
			failure := fault.New(fault.Final, "%s/%s %s and was converted to UTF-8 with LF, but the step's code seems to decode it itself", side.Name, file.Name, form.Irregularity())
			failure.Next = fmt.Sprintf(`to have it as it is stored, write side = { %s = { path = "…", raw = true } }`, side.Name)
			return failure
		}
	}
	return nil
}

// checkTableEncodings fails if the stage's code would misread a shipped or side file because of its encoding.
func checkTableEncodings(ctx context.Context, a *assignment.Loaded, workDir string, copies map[string]*localCopy) error {
	if a.Plan.Bundle == "" && len(a.StagePlan().Sides) == 0 {
		return nil
	}
	code, uses := stageCode(a, workDir)
	for _, side := range a.StagePlan().Sides {
		if side.Raw || !slices.ContainsFunc(side.Inputs, func(input plan.Input) bool { return input.Stage == "" }) {
			continue // Raw side inputs and the results of steps are not converted.
		}
		if err := cmp.Or(copies[side.Name].checkUses(side, uses), copies[side.Name].checkDecoding(ctx, side, code)); err != nil {
			return err
		}
	}
	return checkTablesAreUTF8(ctx, a, workDir, uses)
}

// checkTablesAreUTF8 fails if the map's input is UTF-8 but a tool such as grep or join is given a lookup file in
// another encoding, such as Windows-1252. No accented word would then match. If the input is not UTF-8 either, the
// file is accepted.
func checkTablesAreUTF8(ctx context.Context, a *assignment.Loaded, workDir string, uses []codescan.TableUse) error {
	if a.Kind != protocol.Map {
		return nil
	}
	source := a.Source()
	format := a.Format()
	if format.Kind == plan.PathsFormat || source.Listing.KeepAllMatches {
		return nil
	}
	table := tableNotInUTF8(a, workDir, uses)
	if table == "" {
		return nil
	}
	_, err := input.Feed(ctx, encodingProbe{}, format, a.Split(), func(int64) {})
	if !errors.Is(err, errInUTF8) {
		return nil // If reading failed, the map will report that.
	}
	failure := fault.New(fault.Final, "%s is not in UTF-8, but the input is, so its accented words would match none of the input's", table)
	failure.Next = fmt.Sprintf("save it as UTF-8, or have the command read <(iconv -f ENCODING -t utf-8 %s)", table)
	return failure
}

// tableNotInUTF8 returns the first text file that is passed to a line tool and is not valid UTF-8, or "".
func tableNotInUTF8(a *assignment.Loaded, workDir string, uses []codescan.TableUse) string {
	folder := os.DirFS(workDir)
	for _, use := range uses {
		pattern := use.Pattern
		top, _, _ := strings.Cut(pattern, "/")
		if slices.ContainsFunc(a.StagePlan().Sides, func(side plan.Side) bool { return side.Raw && side.Name == top }) {
			continue
		}
		if !filename.IsPlainText(pattern) && !strings.HasSuffix(pattern, "*") {
			continue
		}
		names, _ := fs.Glob(folder, pattern) // An invalid pattern matches nothing.
		for _, name := range names {
			if filename.IsPlainText(name) && !isUTF8File(folder, name) && !passes(use, path.Join(workDir, name), utf8.Valid) {
				return name
			}
		}
	}
	return ""
}

// isUTF8File returns true for a file that cannot be read, so that the command reports the error.
func isUTF8File(folder fs.FS, name string) bool {
	file, err := folder.Open(name)
	if err != nil {
		return true
	}
	defer func() { _ = file.Close() }()
	_, err = io.Copy(io.Discard, transform.NewReader(file, encoding.UTF8Validator))
	return !errors.Is(err, encoding.ErrInvalidUTF8)
}

var errInUTF8, errNotInUTF8 = errors.New("it is in UTF-8"), errors.New("it is not in UTF-8")

// An encodingProbe discards ASCII lines. At the first other line, it fails with errInUTF8 or errNotInUTF8.
type encodingProbe struct{}

func (encodingProbe) Write(lines []byte) (int, error) {
	first := slices.IndexFunc(lines, func(c byte) bool { return c >= utf8.RuneSelf })
	if first < 0 {
		return len(lines), nil
	}
	if line, _, _ := bytes.Cut(lines[first:], []byte("\n")); utf8.Valid(line) {
		return 0, errInUTF8
	}
	return 0, errNotInUTF8
}
