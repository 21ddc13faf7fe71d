/* A record is three slots of `slot` bytes: the operands x and y, then the result z. */
struct job {
    void *op;
    char *records;
    char *chain;
    size_t slot;
    size_t count;
    size_t next; /* where the walk resumes, so that short rounds still see every record */
};

/* Each makes n calls. */
void loop_throughput(struct job *job, size_t n); /* z = op(x, y), record after record */
void loop_latency(struct job *job, size_t n);    /* chain = op(chain, y), record after record */
void loop_predicate(struct job *job, size_t n);  /* the first byte of z = op(x), record after record */
void loop_shuffled(struct job *job, size_t n);   /* z = op(x, y), in an order that no predictor can learn */
