import { Refusal } from '../../core/errors.ts';
import { parseObject } from '../../core/json.ts';
import { oneLine } from '../../core/text.ts';
import type { Services } from '../../instance/services.ts';
import { Mismatch } from '../alarms.ts';
import { askDynamo } from '../calls.ts';
import type { DynamoSettings } from '../settings.ts';
import type { Anchor } from './anchor.ts';

interface Answer {
  Items?: { note?: { S?: string } }[];
  LastEvaluatedKey?: object;
}

const PAGE = 200;

export function dynamoAnchor({ authd, layout }: Services, settings: DynamoSettings): Anchor {
  const name = `the DynamoDB table ${settings.table}`;
  const logOf = (world: string): object => ({ S: `${layout.name}/${world}` });

  async function ask(operation: 'PutItem' | 'Query', fields: object): Promise<Answer | 'taken'> {
    const request = { TableName: settings.table, ...fields };
    const { status, body } = await authd.call(askDynamo, { settings, operation, request });
    if (status === 200) {
      const answer = parseObject<Answer>(body);
      if (answer) return answer;
      throw new Refusal('unavailable', 'The answer is not one of DynamoDB. Check audit.dynamodb.endpoint.');
    }
    if (body.includes('ConditionalCheckFailedException')) return 'taken';
    throw new Refusal('unavailable', `DynamoDB answered ${status}: ${oneLine(body)}`);
  }

  async function query(condition: string, values: object, paging: object = {}): Promise<Answer> {
    const fields = { KeyConditionExpression: condition, ExpressionAttributeValues: values, ConsistentRead: true };
    return (await ask('Query', { ...fields, ScanIndexForward: false, ...paging })) as Answer;
  }

  return {
    name,
    async put({ world, size, note }) {
      const [log, treeSize] = [logOf(world), { N: String(size) }];
      const Item = { log_name: log, tree_size: treeSize, note: { S: note } };
      if ((await ask('PutItem', { Item, ConditionExpression: 'attribute_not_exists(log_name)' })) !== 'taken') return;
      const { Items } = await query('log_name = :log AND tree_size = :size', { ':log': log, ':size': treeSize });
      if (Items?.[0]?.note?.S === note) return;
      throw new Mismatch(`There is a different checkpoint of the same ${size} entries in ${name}.`);
    },
    async *notes(world) {
      // Most readers want only the newest.
      for (let paging: object | undefined = { Limit: 1 }; paging; ) {
        const { Items = [], LastEvaluatedKey } = await query('log_name = :log', { ':log': logOf(world) }, paging);
        for (const item of Items) yield item.note?.S ?? '';
        paging = LastEvaluatedKey && { Limit: PAGE, ExclusiveStartKey: LastEvaluatedKey };
      }
    },
  };
}
