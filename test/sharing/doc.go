// Package sharing tests reservations, pools and preemption with real daemons. It has no code but its tests.
package sharing
