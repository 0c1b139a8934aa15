//go:build e2e

package e2e

import (
	"maps"
	"testing"

	"github.com/IBM/sarama"

	"rouse.example/rouse/e2e/harness"
)

const kafkaPartitions = 20

// kafkaBroker speaks Kafka's protocol to KEDA's real Kafka scaler. It reports offsets and stores no message.
type kafkaBroker struct {
	*sarama.MockBroker

	// groups holds each topic's consumer group.
	groups map[string]string
	lags   map[string]int64
}

// kafkaLog keeps KEDA's closing of a connection, which the mock calls an error, from failing the test.
type kafkaLog struct{ *testing.T }

func (l kafkaLog) Error(args ...any)                 { l.Log(args...) }
func (l kafkaLog) Errorf(format string, args ...any) { l.Logf(format, args...) }

func startKafka(t *testing.T, env *harness.Env, groups map[string]string) *kafkaBroker {
	env.NeedsNode("KEDA must reach a broker in the test")
	b := &kafkaBroker{MockBroker: sarama.NewMockBrokerAddr(kafkaLog{t}, 1, examplesNodeIP+":0"), groups: groups, lags: map[string]int64{}}
	t.Cleanup(b.Close)
	b.setLags(t, nil)
	return b
}

// setLags sets how far the consumers of some topics are behind.
func (b *kafkaBroker) setLags(t *testing.T, lags map[string]int64) {
	const committed = 1000
	maps.Copy(b.lags, lags)
	metadata := sarama.NewMockMetadataResponse(t).SetBroker(b.Addr(), b.BrokerID()).SetController(b.BrokerID())
	coordinator, consumed, produced := sarama.NewMockFindCoordinatorResponse(t), sarama.NewMockOffsetFetchResponse(t), sarama.NewMockOffsetResponse(t)
	for topic, group := range b.groups {
		coordinator.SetCoordinator(sarama.CoordinatorGroup, group, b.MockBroker)
		for partition := range int32(kafkaPartitions) {
			metadata.SetLeader(topic, partition, b.BrokerID())
			consumed.SetOffset(group, topic, partition, committed, "", sarama.ErrNoError)
			produced.SetOffset(topic, partition, sarama.OffsetOldest, 0).SetOffset(topic, partition, sarama.OffsetNewest, committed)
		}
		produced.SetOffset(topic, 0, sarama.OffsetNewest, committed+b.lags[topic])
	}
	b.SetHandlerByMap(map[string]sarama.MockResponse{
		"ApiVersionsRequest":     sarama.NewMockApiVersionsResponse(t),
		"MetadataRequest":        metadata,
		"FindCoordinatorRequest": coordinator,
		"OffsetFetchRequest":     consumed,
		"OffsetRequest":          produced,
	})
}
