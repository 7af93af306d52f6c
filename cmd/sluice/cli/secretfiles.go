package cli

// SecretFiles names the files that let one into the cluster, which a job must not ship.
func (s *Settings) SecretFiles() ([]string, error) {
	err := s.Resolve()
	return []string{s.TokenFile, s.Credentials, s.TLSKey}, err
}
