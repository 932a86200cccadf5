"""Operations on packed batches: the layout, bags of ids, convolution and pooling."""
