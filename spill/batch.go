package spill

// A Batch is records in one block of memory. Whoever receives one copies what it keeps.
type Batch struct {
	Data    []byte
	Records []Record
}

// A Record is the key Data[Key:Value] and the value Data[Value:End] of its Batch. Keys sort as
// plain bytes. A value holds its own terminator, if it needs one.
type Record struct {
	Key, Value, End uint32
}
