package scaler

import (
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"rouse.example/rouse/internal/route"
)

// maxStreams bounds KEDA's open streams. A trigger has one or two.
const maxStreams = 100_000

// topic is a route or a ScaledObject that a stream wants to hear about.
type topic struct {
	key          route.Key
	scaledObject bool
}

func scaledObjectTopic(namespace, name string) topic {
	return topic{key: route.Key{Namespace: namespace, Name: name}, scaledObject: true}
}

// streams wakes KEDA's open streams when their topics have news. It keeps nothing for a closed one.
type streams struct {
	mu      sync.Mutex
	open    int
	byTopic map[topic]map[chan struct{}]struct{}
}

func newStreams() *streams {
	return &streams{byTopic: map[topic]map[chan struct{}]struct{}{}}
}

func (s *streams) subscribe(topics ...topic) (nudges chan struct{}, unsubscribe func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open >= maxStreams {
		return nil, nil, status.Errorf(codes.ResourceExhausted, "rouse serves at most %d streams", maxStreams)
	}
	s.open++
	nudges = make(chan struct{}, 1)
	for _, topic := range topics {
		if s.byTopic[topic] == nil {
			s.byTopic[topic] = map[chan struct{}]struct{}{}
		}
		s.byTopic[topic][nudges] = struct{}{}
	}
	return nudges, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.open--
		for _, topic := range topics {
			delete(s.byTopic[topic], nudges)
			if len(s.byTopic[topic]) == 0 {
				delete(s.byTopic, topic)
			}
		}
	}, nil
}

func (s *streams) nudge(topic topic) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for nudges := range s.byTopic[topic] {
		signal(nudges)
	}
}
