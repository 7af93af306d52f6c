package pipes

import "cmp"

// streams holds the pipes of one command. stdout and report may be nil.
type streams struct {
	stdin                  *inputPipe
	stdout, stderr, report *outputPipe
}

// open creates the pipes. The caller must call close even if it fails.
func (s *streams) open(stdout, report bool) error {
	s.stdin, s.stderr = &inputPipe{}, &outputPipe{}
	if stdout {
		s.stdout = &outputPipe{}
	}
	if report {
		s.report = &outputPipe{}
	}
	err := s.stdin.open(1, true)
	for _, out := range s.outputs() {
		err = cmp.Or(err, out.open(0, out == s.stdout))
	}
	return err
}

// files returns the command's ends of the pipes. If there is no stdout pipe, stdout goes to stderr.
func (s *streams) files() []int {
	files := []int{s.stdin.childEnd, s.stderr.childEnd, s.stderr.childEnd}
	if s.stdout != nil {
		files[1] = s.stdout.childEnd
	}
	if s.report != nil {
		files = append(files, s.report.childEnd)
	}
	return files
}

func (s *streams) outputs() (outputs []*outputPipe) {
	for _, out := range []*outputPipe{s.stdout, s.stderr, s.report} {
		if out != nil {
			outputs = append(outputs, out)
		}
	}
	return outputs
}

// closeChildEnds closes this process's copies of the write ends, once the command has its own.
func (s *streams) closeChildEnds() {
	for _, out := range s.outputs() {
		closeDescriptor(&out.childEnd)
	}
}

// shutdown unblocks all reads and writes, once the command's processes have exited.
func (s *streams) shutdown() {
	s.stdin.shutdown()
	for _, out := range s.outputs() {
		out.commandEnded.Store(true)
	}
}

func (s *streams) close() {
	closeDescriptor(&s.stdin.parentEnd)
	s.stdin.mu.Lock() // Consumed may be called at any time.
	closeDescriptor(&s.stdin.childEnd)
	s.stdin.mu.Unlock()
	for _, out := range s.outputs() {
		closeDescriptor(&out.parentEnd)
		closeDescriptor(&out.childEnd)
	}
}
