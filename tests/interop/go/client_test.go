package interop

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// inBothProtocols runs a test on an empty server, with RESP2 and with RESP3.
func inBothProtocols(t *testing.T, test func(*testing.T, *redis.Client)) {
	for _, protocol := range []int{2, 3} {
		t.Run(fmt.Sprint("RESP", protocol), func(t *testing.T) {
			options := must(redis.ParseURL(os.Getenv("REDIS_URL")))
			options.Protocol, options.ClientName, options.ReadTimeout = protocol, "shop", time.Minute
			client := redis.NewClient(options)
			defer client.Close()
			must(client.FlushAll(t.Context()).Result())
			test(t, client)
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %#v, want %#v", got, want)
	}
}

func TestTypedReplies(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, client *redis.Client) {
		ctx := t.Context()
		equal(t, client.Get(ctx, "none").Err(), error(redis.Nil))

		type user struct {
			Name string `redis:"name"`
			Age  int    `redis:"age"`
		}
		var read user
		must(client.HSet(ctx, "user", user{"李雷", 30}).Result())
		equal(t, client.HGetAll(ctx, "user").Scan(&read), nil)
		equal(t, read, user{"李雷", 30})
		equal(t, must(client.HExpire(ctx, "user", time.Hour, "age", "none").Result()), []int64{1, -2})

		scores := []redis.Z{{Score: -1.5, Member: "a"}, {Score: 2, Member: "b"}}
		must(client.ZAdd(ctx, "scores", scores...).Result())
		equal(t, must(client.ZRangeWithScores(ctx, "scores", 0, -1).Result()), scores)
		equal(t, must(client.BZPopMax(ctx, time.Second, "scores").Result()).Z, scores[1])
	})
}

func TestPipelineAndScan(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, client *redis.Client) {
		ctx, written, seen := t.Context(), map[string]bool{}, map[string]bool{}
		must(client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
			for n := range 1000 {
				key := fmt.Sprint("key:", n)
				pipe.Set(ctx, key, n, time.Hour)
				written[key] = true
			}
			return nil
		}))
		for keys := client.Scan(ctx, 0, "key:*", 50).Iterator(); keys.Next(ctx); {
			seen[keys.Val()] = true
		}
		equal(t, seen, written)
	})
}

func TestWatchLosesNoUpdate(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, client *redis.Client) {
		ctx := t.Context()
		must(client.Set(ctx, "counter", 0, 0).Result())
		increment := func(tx *redis.Tx) error {
			value := must(tx.Get(ctx, "counter").Int())
			_, err := tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
				return pipe.Set(ctx, "counter", value+1, 0).Err()
			})
			return err
		}
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() {
				for range 25 {
					for errors.Is(client.Watch(ctx, increment, "counter"), redis.TxFailedErr) {
					}
				}
			})
		}
		group.Wait()
		equal(t, must(client.Get(ctx, "counter").Int()), 100)
	})
}

func TestScriptIsLoadedOnDemand(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, client *redis.Client) {
		ctx, add := t.Context(), redis.NewScript("return redis.call('INCRBY', KEYS[1], ARGV[1])")
		must(client.ScriptFlush(ctx).Result())
		equal(t, must(add.Run(ctx, client, []string{"sum"}, 2).Int()), 2)
		equal(t, must(add.EvalSha(ctx, client, []string{"sum"}, 3).Int()), 5)
	})
}

func TestPubSub(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, client *redis.Client) {
		ctx := t.Context()
		feed := client.PSubscribe(ctx, "news.*")
		defer feed.Close()
		must(feed.Receive(ctx))
		must(client.Publish(ctx, "news.tech", "hello").Result())
		equal(t, *<-feed.Channel(), redis.Message{Pattern: "news.*", Channel: "news.tech", Payload: "hello"})
	})
}

func TestConsumerGroup(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, client *redis.Client) {
		ctx, values := t.Context(), map[string]any{"item": "tea"}
		must(client.XGroupCreateMkStream(ctx, "orders", "packers", "$").Result())
		id := must(client.XAdd(ctx, &redis.XAddArgs{Stream: "orders", Values: values}).Result())
		read := &redis.XReadGroupArgs{Group: "packers", Consumer: "a", Streams: []string{"orders", ">"}}
		equal(t, must(client.XReadGroup(ctx, read).Result())[0].Messages, []redis.XMessage{{ID: id, Values: values}})

		claim := &redis.XAutoClaimArgs{Stream: "orders", Group: "packers", Consumer: "b", Start: "0"}
		_, _, err := client.XAutoClaim(ctx, claim).Result()
		equal(t, err, nil)
		equal(t, must(client.XPending(ctx, "orders", "packers").Result()).Consumers, map[string]int64{"b": 1})
		equal(t, must(client.XInfoStream(ctx, "orders").Result()).LastGeneratedID, id)
		equal(t, must(client.XInfoStreamFull(ctx, "orders", 10).Result()).Groups[0].PelCount, 1)
		equal(t, len(must(client.XInfoConsumers(ctx, "orders", "packers").Result())), 2)
		equal(t, must(client.XAck(ctx, "orders", "packers", id).Result()), 1)
		equal(t, must(client.XInfoGroups(ctx, "orders").Result())[0].Pending, 0)
	})
}

// The client refuses a field or a shape that it does not know in these replies.
func TestRepliesAboutTheServer(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, client *redis.Client) {
		ctx := t.Context()
		info := must(client.ClientInfo(ctx).Result())
		equal(t, info.Name, "shop")
		equal(t, info.Resp, client.Options().Protocol)
		equal(t, must(client.Command(ctx).Result())["mset"].StepCount, 2)
		equal(t, must(client.InfoMap(ctx).Result())["Replication"]["role"], "master")

		library := "#!lua name=shop\nredis.register_function('one', function() return 1 end)"
		must(client.FunctionLoadReplace(ctx, library).Result())
		equal(t, must(client.FunctionList(ctx, redis.FunctionListQuery{}).Result())[0].Functions[0].Name, "one")
		equal(t, must(client.FunctionStats(ctx).Result()).Engines[0].FunctionsCount, 1)

		must(client.ConfigSet(ctx, "slowlog-log-slower-than", "0").Result())
		must(client.Echo(ctx, "slow").Result())
		equal(t, must(client.SlowLogGet(ctx, 1).Result())[0].Args, []string{"echo", "slow"})

		equal(t, client.Do(ctx, "AUTH", "nobody", "wrong").Err() != nil, true)
		equal(t, must(client.ACLLog(ctx, 1).Result())[0].Username, "nobody")
	})
}
