// Package bisect finds the units of an input, which are lines or keys, on which a command fails. It does no
// I/O: the caller's Probe runs the command.
//
// Binary search only yields a suspect, because the command may be flaky or may have started to fail on
// everything. A suspect counts as bad once it has failed after its neighbour and several times alone, while a
// control, a unit known to be good, has passed in between. With 8 units, of which 5 is bad:
//
//	0 passes, 0-3 pass, 4-5 fail, 4 passes      so 5 is the suspect and 4 the control
//	4-5 fail, 5 fails, 4 passes, 5 fails, ...   so 5 is bad
//	6-7 pass                                    so there is no other
package bisect

// A Span is the units from Start up to but not including End, counted from 0.
type Span struct{ Start, End int64 }

func unit(index int64) Span { return Span{index, index + 1} }

// A Probe runs the command on the concatenation of the spans. An error ends the search.
type Probe func(spans ...Span) (failed bool, err error)

// A Verdict is the kind of failure that a search found.
type Verdict int

// The verdicts.
const (
	// Found means that Bad holds every bad unit, or MaxBad of them.
	Found Verdict = iota
	// Unrepeatable means that the command gave different outcomes for the same input.
	Unrepeatable
	// AnyInput means that the command failed on empty input, and on each unit that was tried.
	AnyInput
	// EveryUnit means that the command failed on each unit that was tried, but passed on empty input.
	EveryUnit
	// Cumulative means that the command fails when it is given all units up to the end of Suspects, but not when it is
	// given the last of those alone.
	Cumulative
	// Unfinished means that a probe returned an error.
	Unfinished
)

// Options bound a search.
type Options struct {
	// MaxBad ends the search once that many bad units are found.
	MaxBad int
	// Rounds is how many times the first suspect must fail, and the control pass, to prove the suspect bad. A command
	// that fails at random does that with a probability of at most 4^-Rounds. Later suspects need half as many
	// failures, and one pass of the control.
	Rounds int
	// AllMayBeBad allows empty input as the control if no unit passes.
	AllMayBeBad bool
}

// A Finding is the result of a search.
type Finding struct {
	Verdict Verdict
	// Bad holds the units that were proved bad, in order, whatever the verdict.
	Bad []int64
	// Suspects is the range to which the search had narrowed the next bad unit.
	Suspects Span
}

const (
	// controlTries is how many units, spread over the input, are tried as a control.
	controlTries = 8
	// maxPrefix limits the leading units, such as a header, that a command may need before any other.
	maxPrefix = 32
)

// Search looks for the bad units, given that the command has failed on all units together.
func Search(units int64, probe Probe, options Options) (Finding, error) {
	s := search{Options: options, units: units, probe: probe}
	s.Suspects = Span{0, units}
	s.Verdict = s.run()
	if s.err != nil {
		s.Verdict = Unfinished
	}
	return s.Finding, s.err
}

type search struct {
	Options
	Finding
	units int64
	probe Probe
	// err is the first error of a probe. No probe runs after it.
	err error
	// prefix is the number of leading units that every probe is given first.
	prefix int64
	// control is input on which the command passes. It is nil until one is found.
	control *Span
}

func (s *search) fails(spans ...Span) (failed bool) {
	if s.err == nil {
		failed, s.err = s.probe(append([]Span{{0, s.prefix}}, spans...)...)
	}
	return failed && s.err == nil
}

func (s *search) passes(spans ...Span) bool { return !s.fails(spans...) && s.err == nil }

func (s *search) run() Verdict {
	if verdict := s.findFirst(); verdict != Found {
		return verdict
	}
	// Scan the rest in windows. The fewest probes are needed when a window is about as wide as the gap between
	// bad units.
	next := s.Bad[0] + 1
	for width := next; next < s.units && len(s.Bad) < s.MaxBad && s.err == nil; {
		s.Suspects = Span{next, min(next+width, s.units)}
		if !s.fails(s.Suspects) {
			next, width = s.Suspects.End, 2*width
			continue
		}
		suspect := s.narrow(false)
		if !s.confirm(suspect, (s.Rounds+1)/2, 1) {
			return Unrepeatable
		}
		next, width = suspect+1, (width/2+suspect-next)/2+1
	}
	return Found
}

func (s *search) findFirst() Verdict {
	// Try the first unit alone, which quickly detects a command that fails on any input.
	if s.units == 0 || s.fails(unit(0)) {
		if verdict := s.findControl(); verdict != Found {
			return verdict
		}
		if s.confirm(0, s.Rounds, s.Rounds) {
			return Found
		}
	}
	if suspect := s.narrow(false); suspect > 0 {
		s.control = new(unit(suspect - 1))
		if s.confirm(suspect, s.Rounds, s.Rounds) {
			return Found
		}
	}
	return s.findByPrefix()
}

// findControl looks for input that passes, given that the first unit does not.
func (s *search) findControl() Verdict {
	for i, tries := int64(0), min(controlTries, s.units-1); i < tries; i++ {
		if control := unit(1 + i*(s.units-2)/max(tries-1, 1)); s.passes(control) {
			s.control = &control
			return Found
		}
	}
	switch {
	case s.fails():
		return AnyInput
	case s.units == 0:
		return Unrepeatable
	case !s.AllMayBeBad:
		return EveryUnit
	}
	s.control = &Span{}
	return Found
}

// narrow bisects Suspects, on which the command fails, down to the first failing unit. With fromTheStart, each
// probe includes all earlier units.
func (s *search) narrow(fromTheStart bool) int64 {
	for s.Suspects.End-s.Suspects.Start > 1 {
		half := Span{s.Suspects.Start, (s.Suspects.Start + s.Suspects.End) / 2}
		tried := half
		if fromTheStart {
			tried.Start = 0
		}
		switch failed := s.fails(tried); {
		case s.err != nil:
			return s.Suspects.Start
		case failed:
			s.Suspects.End = half.End
		default:
			s.Suspects.Start = half.End
		}
	}
	return s.Suspects.Start
}

// confirm adds the suspect to Bad if it fails the given number of times in a row. The control runs after each of the
// last `controls` failures, and must pass.
func (s *search) confirm(suspect int64, failures, controls int) bool {
	// A command that needs its first line, such as a header, fails on any other line alone. So first check that the
	// suspect also fails when it follows the unit before it.
	if len(s.Bad) == 0 && suspect > s.prefix && !s.fails(Span{suspect - 1, suspect + 1}) {
		return false
	}
	for left := failures; left > 0; left-- {
		if !s.fails(unit(suspect)) || left <= controls && !s.passes(*s.control) {
			return false
		}
	}
	s.Bad = append(s.Bad, suspect)
	return true
}

// findByPrefix handles a command that cannot process a unit without some earlier ones, such as a header.
func (s *search) findByPrefix() Verdict {
	if !s.fails(Span{0, s.units}) {
		return Unrepeatable
	}
	s.Suspects = Span{0, s.units}
	suspect := s.narrow(true)
	for s.prefix = 1; s.prefix < 2*suspect && s.prefix <= maxPrefix; s.prefix *= 2 {
		s.prefix = min(s.prefix, suspect)
		// The control has as many units as the suspect's probe, in case it is the length that causes the
		// failure.
		control := unit(suspect - 1)
		if s.prefix == suspect {
			control = Span{suspect + 1, min(suspect+2, s.units)}
		}
		s.control = &control
		if s.confirm(suspect, s.Rounds, s.Rounds) {
			return Found
		}
	}
	s.prefix = 0
	for range s.Rounds {
		if !s.fails(Span{0, suspect + 1}) || !s.passes(Span{0, suspect}) {
			return Unrepeatable
		}
	}
	return Cumulative
}
