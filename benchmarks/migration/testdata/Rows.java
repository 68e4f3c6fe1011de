import static java.util.concurrent.TimeUnit.*;

import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;

/** Prints what Java does in each case of java_test.go. Record it with: java Rows.java > rows.txt */
public class Rows {
    /** The unit of time in milliseconds. The Go side uses a second of fake time. */
    static final long TICK = 200;

    static final Callable<Integer> ANSWER = () -> 42;
    static final Callable<Integer> FAIL = () -> { throw new IllegalStateException(); };
    static final Runnable HANG = () -> { try { new CountDownLatch(1).await(); } catch (InterruptedException e) { } };

    static void row(String name, Callable<List<?>> observe) throws Exception {
        StringJoiner line = new StringJoiner(" ", "[", "]");
        observe.call().forEach(v -> line.add(String.valueOf(v).replace(",", "")));
        System.out.println(name + ": " + line);
    }

    static void sleep(double ticks) {
        try { Thread.sleep((long) (ticks * TICK)); } catch (InterruptedException e) { throw new CancellationException(); }
    }

    static <T> Callable<T> after(int ticks, Callable<T> body) { return () -> { sleep(ticks); return body.call(); }; }

    /** The result of a call, or a word for its exception. */
    static Object attempt(Callable<?> call) {
        try {
            return call.call();
        } catch (RejectedExecutionException e) { return "refused";
        } catch (CancellationException e) { return "cancelled";
        } catch (TimeoutException e) { return "timeout";
        } catch (ExecutionException e) { return e.getCause() instanceof TimeoutException ? "timeout" : "failed";
        } catch (IllegalArgumentException e) { return "invalid";
        } catch (Throwable e) { return e.getClass().getSimpleName(); }
    }

    static Object fate(Future<?> f) { sleep(0.25); return f.isDone() ? attempt(f::get) : "pending"; }

    static List<Object> fates(List<Future<Integer>> futures) { return futures.stream().map(Rows::fate).toList(); }

    static ThreadPoolExecutor pool(int n, BlockingQueue<Runnable> q) { return new ThreadPoolExecutor(n, n, 1, HOURS, q); }

    static ThreadPoolExecutor fixed(int n) { return (ThreadPoolExecutor) Executors.newFixedThreadPool(n); }

    static <P extends Executor> P busy(P p) { p.execute(HANG); sleep(0.25); return p; }

    static int startsOfFive(Executor e) {
        AtomicInteger starts = new AtomicInteger();
        for (int i = 0; i < 5; i++) e.execute(() -> { starts.incrementAndGet(); HANG.run(); });
        sleep(0.5);
        return starts.get();
    }

    /** The ticks at which a series starts in 7.5, if its first run takes the given number. */
    static List<Long> starts(boolean fixedRate, int firstRun, boolean fails) {
        ScheduledExecutorService s = Executors.newScheduledThreadPool(1);
        List<Long> starts = new CopyOnWriteArrayList<>();
        long origin = System.nanoTime();
        Runnable run = () -> {
            starts.add(Math.round((System.nanoTime() - origin) / 1e6 / TICK));
            if (starts.size() == 1) sleep(firstRun);
            if (fails) throw new IllegalStateException();
        };
        if (fixedRate) s.scheduleAtFixedRate(run, 0, 2 * TICK, MILLISECONDS);
        else s.scheduleWithFixedDelay(run, 0, 2 * TICK, MILLISECONDS);
        sleep(7.5);
        s.shutdownNow();
        return List.copyOf(starts);
    }

    static List<Object> afterShutdown(boolean reversed) {
        ScheduledThreadPoolExecutor s = new ScheduledThreadPoolExecutor(1);
        s.setContinueExistingPeriodicTasksAfterShutdownPolicy(reversed);
        s.setExecuteExistingDelayedTasksAfterShutdownPolicy(!reversed);
        Future<?> once = s.schedule(ANSWER, TICK, MILLISECONDS), series = s.scheduleAtFixedRate(() -> { }, TICK, TICK, MILLISECONDS);
        s.shutdown();
        sleep(2);
        return List.of(fate(once), fate(series));
    }

    record Ranked(int priority, int id, List<Integer> order) implements Runnable, Comparable<Ranked> {
        public void run() { order.add(id); }
        public int compareTo(Ranked o) { return o.priority - priority; }
    }

    record Due(long at) implements Delayed {
        public long getDelay(TimeUnit unit) { return unit.convert(at - System.nanoTime(), NANOSECONDS); }
        public int compareTo(Delayed o) { return Long.compare(at, ((Due) o).at); }
    }

    public static void main(String[] args) throws Exception {
        AtomicInteger uncaught = new AtomicInteger();
        Thread.setDefaultUncaughtExceptionHandler((thread, e) -> uncaught.incrementAndGet());
        pools(uncaught);
        futures();
        scheduling();
        queues();
        System.exit(0);
    }

    static void pools(AtomicInteger uncaught) throws Exception {
        row("presets", () -> List.of(startsOfFive(fixed(2)), startsOfFive(Executors.newCachedThreadPool()),
            startsOfFive(Executors.newSingleThreadExecutor()), startsOfFive(Executors.newScheduledThreadPool(2)),
            startsOfFive(Executors.newSingleThreadScheduledExecutor())));
        row("keep-alive", () -> {
            ThreadPoolExecutor p = (ThreadPoolExecutor) Executors.newCachedThreadPool();
            List<Object> seen = new ArrayList<>(List.of(p.getKeepAliveTime(SECONDS), p.allowsCoreThreadTimeOut()));
            p.setKeepAliveTime(5, SECONDS);
            p.allowCoreThreadTimeOut(true);
            seen.addAll(List.of(p.getKeepAliveTime(SECONDS), p.allowsCoreThreadTimeOut(), attempt(() -> { p.setKeepAliveTime(0, SECONDS); return "ok"; })));
            return seen;
        });
        row("a fixed pool's keep-alive", () -> List.of(fixed(1).getKeepAliveTime(SECONDS)));
        row("lowering core", () -> {
            ThreadPoolExecutor p = fixed(2);
            p.prestartAllCoreThreads();
            p.setCorePoolSize(1);
            sleep(1);
            return List.of(p.getPoolSize());
        });
        row("unconfigurable", () -> {
            ExecutorService e = Executors.unconfigurableExecutorService(fixed(1));
            Object result = fate(e.submit(ANSWER));
            e.shutdown();
            return List.of(result, e instanceof ThreadPoolExecutor, attempt(() -> e.submit(ANSWER)));
        });
        row("states", () -> {
            ThreadPoolExecutor p = busy(fixed(1));
            List<Object> seen = new ArrayList<>();
            for (Runnable step : List.<Runnable>of(() -> { }, p::shutdown, p::shutdownNow)) {
                step.run();
                boolean ended = p.awaitTermination(TICK, MILLISECONDS);
                seen.add(List.of(ended, p.isShutdown(), p.isTerminating(), p.isTerminated()));
            }
            return seen;
        });
        row("hooks", () -> {
            List<Object> seen = new CopyOnWriteArrayList<>();
            ThreadPoolExecutor p = new ThreadPoolExecutor(1, 1, 1, HOURS, new LinkedBlockingQueue<>()) {
                protected void beforeExecute(Thread t, Runnable r) { seen.add("before"); }
                protected void afterExecute(Runnable r, Throwable e) { seen.add(e == null ? "after" : "after-error"); }
                protected void terminated() { seen.add("terminated"); }
            };
            p.submit(FAIL);
            p.shutdown();
            p.awaitTermination(1, HOURS);
            return seen;
        });
        row("cancelled in beforeExecute", () -> {
            ThreadPoolExecutor p = new ThreadPoolExecutor(1, 1, 1, HOURS, new LinkedBlockingQueue<>()) {
                protected void beforeExecute(Thread t, Runnable r) { ((Future<?>) r).cancel(false); }
            };
            return List.of(fate(p.submit(ANSWER)), p.getCompletedTaskCount());
        });
        row("a task throws", () -> {
            AtomicInteger opened = new AtomicInteger();
            ThreadLocal<Integer> local = ThreadLocal.withInitial(opened::incrementAndGet);
            ThreadPoolExecutor p = fixed(1);
            p.submit(() -> { local.get(); return FAIL.call(); });
            p.execute(() -> { local.get(); throw new IllegalStateException(); });
            return List.of(fate(p.submit(local::get)), uncaught.get());
        });
        row("the factory fails", () -> List.of(attempt(() -> fate(Executors.newFixedThreadPool(1, r -> null).submit(ANSWER)))));
        row("discard", () -> {
            ThreadPoolExecutor p = busy(pool(1, new SynchronousQueue<>()));
            p.setRejectedExecutionHandler(new ThreadPoolExecutor.DiscardPolicy());
            Object full = fate(p.submit(ANSWER));
            p.shutdown();
            return List.of(full, attempt(() -> fate(p.submit(ANSWER))));
        });
        row("discard-oldest without a queue", () -> {
            ThreadPoolExecutor p = busy(pool(1, new SynchronousQueue<>()));
            p.setRejectedExecutionHandler(new ThreadPoolExecutor.DiscardOldestPolicy());
            return List.of(attempt(() -> fate(p.submit(ANSWER))));
        });
        row("a handler that puts", () -> {
            ThreadPoolExecutor p = pool(1, new ArrayBlockingQueue<>(1));
            p.setRejectedExecutionHandler((r, e) -> attempt(() -> { e.getQueue().put(r); return null; }));
            Future<?> first = p.submit(after(1, ANSWER));
            p.submit(ANSWER);
            Future<?> third = p.submit(ANSWER);
            return List.of(first.isDone(), fate(third));
        });
        row("a burst within maximum + capacity is refused", () -> {
            ThreadPoolExecutor p = pool(4, new ArrayBlockingQueue<>(1));
            p.prestartAllCoreThreads();
            for (int i = 0; i < 1000; i++) {
                if (attempt(() -> p.invokeAll(Collections.nCopies(5, ANSWER))).equals("refused")) return List.of(true);
            }
            return List.of(false);
        });
        row("priorities", () -> {
            List<Integer> order = new CopyOnWriteArrayList<>();
            ThreadPoolExecutor p = pool(1, new PriorityBlockingQueue<>(3) {
                public boolean offer(Runnable r) { return size() < 4 && super.offer(r); }
            });
            p.setRejectedExecutionHandler(new ThreadPoolExecutor.DiscardOldestPolicy());
            p.submit(after(1, ANSWER));
            int[] priorities = {9, 1, 1, 0, 1};
            for (int i = 0; i < priorities.length; i++) p.execute(new Ranked(priorities[i], i, order));
            sleep(2);
            return List.of(order, attempt(() -> fate(p.submit(ANSWER))));
        });
        row("a task waits for its own pool", () -> {
            ThreadPoolExecutor p = fixed(1), q = fixed(1);
            return List.of(fate(p.submit(() -> p.submit(ANSWER).get())), fate(q.submit(() -> { q.shutdown(); return q.awaitTermination(1, HOURS); })));
        });
        row("fork and join", () -> {
            ExecutorService p = Executors.newWorkStealingPool(1);
            return List.of(fate(p.submit(() -> ForkJoinTask.adapt(ANSWER).fork().join())));
        });
    }

    static void futures() throws Exception {
        row("get", () -> {
            ThreadPoolExecutor p = fixed(2);
            Future<?> slow = p.submit(after(2, ANSWER));
            return List.of(attempt(() -> slow.get(TICK, MILLISECONDS)), slow.isDone(), slow.get(), slow.isDone(), fate(p.submit(FAIL)), slow.cancel(true));
        });
        row("cancel", () -> {
            List<Object> seen = new ArrayList<>();
            for (boolean interrupt : List.of(true, false)) {
                AtomicBoolean finished = new AtomicBoolean();
                Future<?> f = fixed(1).submit(after(1, () -> finished.getAndSet(true)));
                sleep(0.25);
                seen.addAll(List.of(f.cancel(interrupt), fate(f)));
                sleep(1);
                seen.add(finished.get());
            }
            return seen;
        });
        row("a task that throws a cancellation is cancelled", () -> {
            Future<?> f = fixed(1).submit(() -> { throw new CancellationException(); });
            sleep(0.25);
            return List.of(f.isCancelled());
        });
        row("cancelled in the queue", () -> {
            ThreadPoolExecutor p = fixed(1);
            p.submit(after(1, ANSWER));
            p.submit(ANSWER).cancel(false);
            int queued = p.getQueue().size();
            sleep(2);
            return List.of(queued, p.getCompletedTaskCount());
        });
        row("remove and shutdownNow", () -> {
            ThreadPoolExecutor p = busy(fixed(1));
            Future<?> removed = p.submit(ANSWER), left = p.submit(ANSWER);
            return List.of(p.remove((Runnable) removed), p.shutdownNow().size(), fate(removed), fate(left));
        });
        row("invokeAll", () -> List.of(fates(fixed(2).invokeAll(List.of(after(1, () -> 1), FAIL, ANSWER))), fixed(1).invokeAll(List.of()).size()));
        row("timed invokeAll", () -> fates(fixed(1).invokeAll(List.of(ANSWER, after(5, ANSWER), ANSWER), TICK, MILLISECONDS)));
        row("invokeAll with no time", () -> List.of(fixed(1).invokeAll(List.of(ANSWER, ANSWER, ANSWER), 0, MILLISECONDS).size()));
        row("invokeAny", () -> List.of(fixed(3).invokeAny(List.of(FAIL, after(1, ANSWER), after(3, () -> 1))),
            attempt(() -> fixed(2).invokeAny(List.of(FAIL, FAIL))), attempt(() -> fixed(1).invokeAny(List.of(after(3, ANSWER)), TICK, MILLISECONDS)),
            attempt(() -> fixed(1).invokeAny(List.of()))));
        row("completion service", () -> {
            CompletionService<Integer> service = new ExecutorCompletionService<>(fixed(3));
            List<Object> seen = new ArrayList<>();
            for (int n : List.of(4, 0, 1)) service.submit(n == 0 ? FAIL : after(n, () -> n));
            for (int i = 0; i < 4; i++) {
                seen.add(attempt(service.take()::get));
                if (i == 1) service.submit(after(2, () -> 2));
            }
            return seen;
        });
        row("CompletableFuture", () -> {
            Executor p = fixed(4);
            CompletableFuture<Integer> slow = CompletableFuture.supplyAsync(() -> { sleep(2); return 6; }, p);
            CompletableFuture<Integer> broken = CompletableFuture.supplyAsync(() -> { throw new IllegalStateException(); }, p);
            return List.of(attempt(slow.copy().orTimeout(TICK, MILLISECONDS)::get), attempt(CompletableFuture.anyOf(slow, broken)::get),
                slow.thenCombine(broken.exceptionally(e -> 7), (a, b) -> a * b).get(), attempt(CompletableFuture.allOf(slow, broken)::get));
        });
    }

    static void scheduling() throws Exception {
        row("schedule", () -> {
            ScheduledFuture<Integer> f = Executors.newScheduledThreadPool(1).schedule(ANSWER, 2 * TICK, MILLISECONDS);
            return List.of(Math.round(1.0 * f.getDelay(MILLISECONDS) / TICK), fate(f), f.get());
        });
        row("fixed rate", () -> starts(true, 1, false));
        row("fixed delay", () -> starts(false, 1, false));
        row("a stall", () -> starts(true, 5, false));
        row("a stall, with CatchUp", () -> starts(true, 5, false));
        row("a run fails", () -> starts(true, 0, true));
        row("a run fails, with StopOnFailure", () -> starts(true, 0, true));
        row("scheduled tasks at shutdown", () -> afterShutdown(false));
        row("the shutdown policies reversed", () -> afterShutdown(true));
        row("a cancelled timer", () -> {
            ScheduledThreadPoolExecutor s = new ScheduledThreadPoolExecutor(1);
            s.schedule(ANSWER, 1, HOURS).cancel(false);
            return List.of(s.getQueue().size());
        });
    }

    static void queues() throws Exception {
        row("bounded queues", () -> {
            List<Object> seen = new ArrayList<>();
            for (BlockingQueue<Integer> q : List.<BlockingQueue<Integer>>of(new ArrayBlockingQueue<>(3), new LinkedBlockingQueue<>(3))) {
                q.put(1);
                seen.add(List.of(q.offer(2), q.remainingCapacity(), q.offer(3), q.offer(4), q.offer(4, TICK, MILLISECONDS), q.contains(2),
                    q.removeIf(v -> v == 2), q.size(), q.take(), q.poll(), q.poll(TICK, MILLISECONDS) != null));
            }
            return seen;
        });
        row("remove(o) of a repeated item", () -> {
            BlockingQueue<Integer> q = new LinkedBlockingQueue<>(List.of(1, 1));
            q.remove(1);
            return List.of(q.size());
        });
        row("synchronous queue", () -> {
            BlockingQueue<Integer> q = new SynchronousQueue<>();
            boolean alone = q.offer(1);
            Future<?> taker = fixed(1).submit(q::take);
            sleep(0.25);
            return List.of(alone, q.remainingCapacity(), q.offer(2), fate(taker));
        });
        row("priority queue", () -> {
            BlockingQueue<Integer> q = new PriorityBlockingQueue<>(2, Comparator.<Integer>naturalOrder());
            return List.of(q.offer(3), q.offer(1), q.offer(2), q.take());
        });
        row("delay queue", () -> {
            DelayQueue<Due> q = new DelayQueue<>();
            Due due = new Due(System.nanoTime() + MILLISECONDS.toNanos(TICK));
            q.put(due);
            return List.of(q.size(), q.drainTo(new ArrayList<>()), q.take() == due);
        });
    }
}
