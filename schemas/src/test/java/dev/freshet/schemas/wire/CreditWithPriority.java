package dev.freshet.schemas.wire;

import java.util.ArrayList;
import java.util.List;
import org.apache.avro.Schema;
import org.apache.avro.specific.SpecificRecordBase;

/**
 * What {@link Credit} becomes in a release that adds the field {@code priority} with default 0. It
 * is in this package because the codec instantiates no other classes.
 */
public final class CreditWithPriority extends SpecificRecordBase {
  public static final Schema SCHEMA = createSchema();
  private static final long serialVersionUID = 1L;

  private final transient Object[] values = new Object[SCHEMA.getFields().size()];

  private static Schema createSchema() {
    Schema released = Credit.getClassSchema();
    List<Schema.Field> fields = new ArrayList<>();
    released.getFields().forEach(field -> fields.add(new Schema.Field(field, field.schema())));
    // Inserted before existing fields, so that resolution must match fields by name.
    fields.add(1, new Schema.Field("priority", Schema.create(Schema.Type.INT), null, 0));
    Schema schema =
        Schema.createRecord("CreditWithPriority", null, released.getNamespace(), false, fields);
    schema.addAlias(released.getFullName());
    return schema;
  }

  /** Returns a copy of {@code credit} with the added field set to {@code priority}. */
  public static CreditWithPriority copyOf(Credit credit, int priority) {
    CreditWithPriority copy = new CreditWithPriority();
    credit
        .getSchema()
        .getFields()
        .forEach(field -> copy.put(field.name(), credit.get(field.pos())));
    copy.put("priority", priority);
    return copy;
  }

  @Override
  public Schema getSchema() {
    return SCHEMA;
  }

  @Override
  public Object get(int index) {
    return values[index];
  }

  @Override
  public void put(int index, Object value) {
    values[index] = value;
  }
}
