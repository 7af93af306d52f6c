package bundle

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"sluice/pipes"
)

// A Reach is the part of a bundle on which one command may depend.
type Reach struct {
	// Hash identifies the names, modes and content of those files.
	Hash string
	// Words are those of the sought ones that the command or the files mention.
	Words []string
}

const (
	// These bound the search. In a bundle with more, every command reaches everything.
	mostOwnFiles  = 256
	mostCodeBytes = 1 << 20
	// A file of up to recipeBytes, such as a Makefile, is read as code whatever its name.
	recipeBytes = 8 << 10
)

// Reaches gives the Reach of each command. Common is text that stands beside them all, such as
// their variables, and setup may be nil.
//
// A file is left out of a command's Reach only if it is plainly another's: it is a script, some
// other command leads to it, and nothing that this one reaches may refer to it.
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
	// codeBytes is how much has been read as code.
	codeBytes int64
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
		if it.kind == fileItem && (it.role != dataRole || IsSource(it.name) && (it.unasked || it.named || !hasSetup)) {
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
		case m.size > maxSourceBytes && !m.executable() && !IsSource(m.name):
			_, err = io.Copy(sum, m.content)
		default:
			isCode := m.size <= recipeBytes || IsSource(m.name) || m.executable() && m.size <= mostCodeBytes/4
			if isCode {
				s.codeBytes += m.size
			}
			if s.codeBytes > mostCodeBytes {
				s.own = nil
			}
			s.leads[m.name], err = s.scan(io.TeeReader(m.content, sum), window, isCode)
		}
		s.sums[m.name] += fmt.Sprintf("%o %q %x", m.mode, m.target, sum.Sum(nil))
		return err
	})
}

// scan reads content in windows, which overlap by more than any name's length.
func (s *survey) scan(content io.Reader, window []byte, isCode bool) (*leads, error) {
	const overlap = 4 << 10
	found := newLeads()
	for kept := 0; ; kept = copy(window, window[len(window)-overlap:]) {
		n, err := io.ReadFull(content, window[kept:])
		s.search(found, window[:kept+n], false, isCode)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return found, nil
		} else if err != nil {
			return nil, err
		}
	}
}

func (s *survey) leadsOf(text string, bareNames bool) *leads {
	found := newLeads()
	s.search(found, []byte(text), bareNames, true)
	return found
}

// search notes the sought words in text, and the own files that it may refer to.
func (s *survey) search(found *leads, text []byte, bareNames, isCode bool) {
	for _, word := range s.words {
		if bytes.Contains(text, []byte(word)) {
			found.words[word] = true
		}
	}
	if len(s.own) == 0 {
		return
	}
	clues := cluesIn(string(text), bareNames, isCode)
	for _, name := range s.own {
		if clues.leadTo(name) {
			found.files[name] = true
		}
	}
}
