// Package incremental tests incremental jobs on clusters of real daemons.
package incremental
