package proxy

import "runtime/metrics"

// memoryUse is what counts against Go's memory limit and cannot be given back
// at once. Besides objects, that is stacks, the gaps between objects and the
// runtime's own records, which together can be a third of a small limit.
type memoryUse struct {
	// live has the objects that the last collection found in use.
	live, withGarbage int64
}

func readMemory() memoryUse {
	samples := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/gc/heap/live:bytes"},
	}
	metrics.Read(samples)
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	taken, objects, live := value(0)-value(1)-value(2), value(3), value(4)
	return memoryUse{live: taken - objects + live, withGarbage: taken}
}
