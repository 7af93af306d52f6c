package pipes

// streams are all the pipes of one command. Stdout and report may be nil.
type streams struct {
	stdin                  *inlet
	stdout, stderr, report *outlet
}

// open makes the pipes. Call close even if it fails.
func (s *streams) open(stdout, report bool) (err error) {
	if s.stdin, err = newInlet(); err != nil {
		return err
	}
	if s.stderr, err = newOutlet(); err != nil {
		return err
	}
	if stdout {
		if s.stdout, err = newOutlet(); err != nil {
			return err
		}
		s.stdout.roomy = enlargePipe(s.stdout.ours)
	}
	if report {
		s.report, err = newOutlet()
	}
	return err
}

// files returns the command's ends. Without a pipe of its own, stdout joins stderr.
func (s *streams) files() []int {
	files := []int{s.stdin.theirs, s.stderr.theirs, s.stderr.theirs}
	if s.stdout != nil {
		files[1] = s.stdout.theirs
	}
	if s.report != nil {
		files = append(files, s.report.theirs)
	}
	return files
}

func (s *streams) outlets() (outlets []*outlet) {
	for _, out := range []*outlet{s.stdout, s.stderr, s.report} {
		if out != nil {
			outlets = append(outlets, out)
		}
	}
	return outlets
}

// handOver lets go of the ends that the command now writes to.
func (s *streams) handOver() {
	for _, out := range s.outlets() {
		closeDescriptor(&out.theirs)
	}
}

// cutOff makes every read and write come to an end, once the command has gone.
func (s *streams) cutOff() {
	s.stdin.cutOff()
	for _, out := range s.outlets() {
		out.gone.Store(true)
	}
}

func (s *streams) close() {
	if s.stdin != nil {
		closeDescriptor(&s.stdin.ours)
		closeDescriptor(&s.stdin.theirs)
	}
	for _, out := range s.outlets() {
		closeDescriptor(&out.ours)
		closeDescriptor(&out.theirs)
	}
}
