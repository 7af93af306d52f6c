package https

import "time"

// NewImpatient returns a store that gives up on a failing server after the given time.
func NewImpatient(limit time.Duration) *Store {
	return &Store{client: client{throttleTime: limit, outageTime: limit}}
}
