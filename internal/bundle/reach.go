package bundle

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"sluice/pipes"
)

// A Reach is the part of a bundle on which one command may depend.
type Reach struct {
	// Hash identifies the names, modes and content of those files.
	Hash string
	// Words are those of the sought ones that the command or the files mention.
	Words []string
}

// mostOwnFiles bounds the search. In a bundle with more, every command reaches everything.
const mostOwnFiles = 256

// Reaches gives the Reach of each command. Common is text that stands beside them all, such as
// their variables, and setup may be nil.
//
// A file is left out of a command's Reach only if it is plainly another's: it is a script or was
// shipped unasked, some other command leads to it, and nothing that this one reaches refers to it.
// Every other file is reached by all. An error in this direction only costs a rerun.
func (b *Bundle) Reaches(commands []pipes.Command, setup *pipes.Command, common string, words []string) ([]Reach, error) {
	s := survey{words: words, sums: map[string]string{}, leads: map[string]*leads{}}
	if err := s.read(b, setup != nil); err != nil {
		return nil, err
	}
	roots := []*leads{s.leadsOf(common, true)}
	if setup != nil {
		roots = append(roots, s.leadsOf(setup.String(), false))
	}
	for name, found := range s.leads {
		if !slices.Contains(s.own, name) {
			roots = append(roots, found)
		}
	}
	shared := s.follow(newLeads(), roots...)
	reached, claimed := make([]*leads, len(commands)), map[string]bool{}
	for i, command := range commands {
		reached[i] = s.follow(shared.clone(), s.leadsOf(command.String(), false))
		maps.Copy(claimed, reached[i].files)
	}
	reaches := make([]Reach, len(commands))
	for i, found := range reached {
		sum := sha256.New()
		for _, name := range slices.Sorted(maps.Keys(s.sums)) {
			if found.files[name] || !claimed[name] {
				fmt.Fprintf(sum, "%q %s\n", name, s.sums[name])
			}
			if !claimed[name] && s.leads[name] != nil {
				maps.Copy(found.words, s.leads[name].words)
			}
		}
		reaches[i] = Reach{hex.EncodeToString(sum.Sum(nil)), slices.Sorted(maps.Keys(found.words))}
	}
	return reaches, nil
}

// A survey is what the files of a bundle are, and what they refer to.
type survey struct {
	words []string
	// own names the files that may belong to only some commands.
	own   []string
	sums  map[string]string
	leads map[string]*leads
}

// leads are the own files and the sought words that some text refers to.
type leads struct{ files, words map[string]bool }

func newLeads() *leads { return &leads{map[string]bool{}, map[string]bool{}} }

func (l *leads) clone() *leads { return &leads{maps.Clone(l.files), maps.Clone(l.words)} }

// follow adds to reached all that the leads lead to.
func (s *survey) follow(reached *leads, next ...*leads) *leads {
	for _, found := range next {
		maps.Copy(reached.words, found.words)
		for name := range found.files {
			if seen := reached.files[name]; !seen {
				if reached.files[name] = true; s.leads[name] != nil {
					s.follow(reached, s.leads[name])
				}
			}
		}
	}
	return reached
}

// read takes it that a setup may build any listed script that no command names into a tool for all.
func (s *survey) read(b *Bundle, hasSetup bool) error {
	if b == nil {
		return nil
	}
	for _, it := range b.items {
		if it.kind == fileItem && (it.unasked || it.role != dataRole || isSource(it.name) && (it.named || !hasSetup)) {
			s.own = append(s.own, it.name)
		}
	}
	if len(s.own) > mostOwnFiles {
		s.own = nil
	}
	window := make([]byte, maxSourceBytes+1)
	return b.walk(func(m member) (err error) {
		sum := sha256.New()
		switch {
		case m.content == nil:
		case m.size > maxSourceBytes && !m.executable() && !isSource(m.name):
			_, err = io.Copy(sum, m.content)
		default:
			s.leads[m.name], err = s.scan(io.TeeReader(m.content, sum), window)
		}
		s.sums[m.name] += fmt.Sprintf("%o %q %x", m.mode, m.target, sum.Sum(nil))
		return err
	})
}

// scan reads content in windows, which overlap by more than any name's length.
func (s *survey) scan(content io.Reader, window []byte) (*leads, error) {
	const overlap = 4 << 10
	found := newLeads()
	for kept := 0; ; kept = copy(window, window[len(window)-overlap:]) {
		n, err := io.ReadFull(content, window[kept:])
		s.search(found, window[:kept+n], false)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return found, nil
		} else if err != nil {
			return nil, err
		}
	}
}

func (s *survey) leadsOf(text string, bareNames bool) *leads {
	found := newLeads()
	s.search(found, []byte(text), bareNames)
	return found
}

// search takes text to refer to a file if it has the file's name; or a pattern with its suffix; or,
// on a line that loads code, the name without the suffix or that of a folder above it; or if it
// loads Python by a computed name. With bareNames, any line counts as one that loads code.
func (s *survey) search(found *leads, text []byte, bareNames bool) {
	holds := func(word string) bool { return bytes.Contains(text, []byte(word)) }
	for _, word := range s.words {
		if holds(word) {
			found.words[word] = true
		}
	}
	if len(s.own) == 0 {
		return
	}
	loaded := loadedNames(text, bareNames)
	computed := slices.ContainsFunc([]string{"importlib", "__import__", "runpy", "pkgutil", "pickle", "joblib"}, holds)
	patterns := map[string]bool{}
	for _, name := range s.own {
		suffix := path.Ext(name)
		if _, sought := patterns[suffix]; !sought {
			patterns[suffix] = suffix != "" && hasPatternFor(text, suffix)
		}
		elements := strings.Split(strings.TrimSuffix(name, suffix), "/")
		if holds(path.Base(name)) || patterns[suffix] || computed && suffix == ".py" || slices.ContainsFunc(elements, func(e string) bool { return loaded[e] }) {
			found.files[name] = true
		}
	}
}

func isNamePart(r rune) bool { return r == '_' || r == '-' || unicode.In(r, unicode.L, unicode.N) }

// loadedNames gives the words of the lines that may load code.
func loadedNames(text []byte, everyLine bool) map[string]bool {
	loaders := []string{"import", "require", "require_relative", "use", "source", "include", "load", "-m"}
	names := map[string]bool{}
	for line := range strings.Lines(strings.NewReplacer("\\\n", " ", "\\\r\n", " ").Replace(string(text))) {
		if !everyLine && !slices.ContainsFunc(loaders, func(loader string) bool { return strings.Contains(line, loader) }) {
			continue
		}
		words := strings.FieldsFunc(line, func(r rune) bool { return !isNamePart(r) })
		if everyLine || slices.ContainsFunc(words, func(word string) bool { return slices.Contains(loaders, word) }) {
			for _, word := range words {
				names[word] = true
			}
		}
	}
	return names
}

// hasPatternFor reports whether a suffix ends a name that is not written out: *.sh, $step.sh, n + ".py".
func hasPatternFor(text []byte, suffix string) bool {
	for {
		before, after, found := bytes.Cut(text, []byte(suffix))
		if !found {
			return false
		}
		rest := bytes.TrimRightFunc(before, isNamePart)
		endsName := len(after) == 0 || !isNamePart(rune(after[0]))
		if endsName && (len(rest) == len(before) || len(rest) > 0 && strings.IndexByte("$%*?}]", rest[len(rest)-1]) >= 0) {
			return true
		}
		text = after
	}
}
