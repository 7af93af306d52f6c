package listing

func (l *Lister) SetFileLimit(files int) { l.filesLeft = files }
