// Package bisect finds the units of an input, lines or keys, on which a command fails. It does no
// I/O: the caller's Probe runs the command.
//
// Halving only yields a suspect. A suspect is bad once it has failed several times on its own and
// once after its neighbour, while a control has passed in between. So neither a flaky command nor
// one that has started to fail on everything gets a good unit blamed.
package bisect

// A Span is the units from Start up to End, counted from 0.
type Span struct{ Start, End int64 }

func unit(index int64) Span { return Span{index, index + 1} }

// A Probe runs the command on the spans, in order. Its error ends the search.
type Probe func(spans ...Span) (failed bool, err error)

// A Verdict says what a search made of a failure.
type Verdict int

// The verdicts.
const (
	// Found says that Bad holds every bad unit, or as many as were wanted.
	Found Verdict = iota
	// Unrepeatable says that the command gave different outcomes for the same input.
	Unrepeatable
	// AnyInput says that it failed on no input at all, and on each unit that was tried.
	AnyInput
	// EveryUnit says that it failed on each unit that was tried, and passed only without input.
	EveryUnit
	// Cumulative says that it fails once it has read up to the end of Suspects, but not on that unit alone.
	Cumulative
	// Unfinished says that a probe returned an error.
	Unfinished
)

// Options bound a search.
type Options struct {
	// MaxBad is how many bad units end the search.
	MaxBad int
	// Rounds is how often the first suspect must fail and its control pass. A command that fails at
	// random gets through that at most once in 4^Rounds times. Once the command has proved steady,
	// later suspects must fail half as often, beside one control.
	Rounds int
	// AllMayBeBad accepts empty input as the control, where no unit passes.
	AllMayBeBad bool
}

// A Finding is the result of a search.
type Finding struct {
	Verdict Verdict
	// Bad holds the units that were proved bad, in order, whatever the verdict.
	Bad []int64
	// Suspects is how far the search for the next one had got.
	Suspects Span
}

const (
	// controlTries units, from all over the input, are tried as a control.
	controlTries = 8
	// maxPrefix bounds the opening units, such as a header, that a command may need before any other.
	maxPrefix = 32
)

// Search examines a command that has failed on all of so many units.
func Search(units int64, probe Probe, options Options) (Finding, error) {
	s := search{Options: options, units: units, probe: probe}
	s.Suspects = Span{0, units}
	if s.Verdict = s.run(); s.err != nil {
		s.Verdict = Unfinished
	}
	return s.Finding, s.err
}

type search struct {
	Options
	Finding
	units int64
	probe Probe
	// err sticks, and ends all probing.
	err error
	// prefix is the number of opening units that go before every probe.
	prefix int64
	// control passes. It is nil until one is found.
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
	// Windows about as wide as the gaps between bad units cost the fewest probes.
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
	// A command that fails whatever it is given is told in a few probes.
	if s.units == 0 || s.fails(unit(0)) {
		if verdict := s.findControl(); verdict != Found {
			return verdict
		}
		if s.confirm(0, s.Rounds, s.Rounds) {
			return Found
		}
	}
	if suspect := s.narrow(false); suspect > 0 {
		if s.control = new(unit(suspect - 1)); s.confirm(suspect, s.Rounds, s.Rounds) {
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

// narrow halves Suspects, which fail, down to the first unit that does.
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

// confirm adds the suspect to Bad if it fails so many times, the last of them each before a control that passes.
func (s *search) confirm(suspect int64, failures, controls int) bool {
	// A command that insists on its first line fails on any other alone, but not on one that follows it.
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

// findByPrefix serves a command to which a unit means nothing without earlier ones.
func (s *search) findByPrefix() Verdict {
	if !s.fails(Span{0, s.units}) {
		return Unrepeatable
	}
	s.Suspects = Span{0, s.units}
	suspect := s.narrow(true)
	for s.prefix = 1; s.prefix < 2*suspect && s.prefix <= maxPrefix; s.prefix *= 2 {
		s.prefix = min(s.prefix, suspect)
		// The control is as long as the suspect's probe, lest it be the length that fails.
		control := unit(suspect - 1)
		if s.prefix == suspect {
			control = Span{suspect + 1, min(suspect+2, s.units)}
		}
		if s.control = &control; s.confirm(suspect, s.Rounds, s.Rounds) {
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
