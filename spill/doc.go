// Package spill is the external sort of the shuffle. It sees keys and values as plain bytes, and leaves parsing
// records, running commands and copying between machines to its callers.
//
// A map task calls [NewSorter], [Sorter.Add] and [Sorter.Finish], which writes one data file, with a [Segment] for each
// partition, and an index. A reduce task collects its segment of every map output in an [Inbox], and calls
// [Inbox.Merge]. Both work in a [Buffer], which is reused from task to task. A record passes through these files:
//
//	duplicates.go   counts copies of frequent short records, and passes each on once
//	sortbuffer.go   copies the record into the sort buffer (entry.go), which is spilled when it is full
//	hashgroup.go    appends the value to its key's list instead, if keys repeat
//	radixsort.go    SORTS the buffered keys of each partition (see also alphabet.go)
//	spillwriter.go  writes them to a run on disk, in the format of run.go and segment.go
//	merge.go        merges runs with a loser tree (losertree.go, offsetvalue.go), in maps and in reduces
//	reduceinput.go  holds a reduce's segments, and streams their merged records out through decode.go
//
// The sort is stable: records with equal keys keep the order in which they were added, and records from different maps
// are ordered by their segments' Origin. Nothing allocates per record.
package spill
